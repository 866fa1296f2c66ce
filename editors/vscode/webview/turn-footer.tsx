import type { Ending } from "../src/protocol";
import { IconButton } from "./controls";
import { run } from "./host";
import { cost, count, describeUsage } from "./wording";

const OUTCOMES = { completed: "", failed: "", cancelled: "Cancelled", step_limit: "Stopped at the step limit" };

export function TurnFooter({ turnId, ending, inReview }: { turnId: string; ending: Ending; inReview: boolean }) {
  const { status, changedFiles, usage } = ending;
  const changed = changedFiles.length > 0;
  const facts = [
    OUTCOMES[status],
    changed && `${count(changedFiles.length, "file")} changed`,
    usage.output && cost(usage),
  ];
  return (
    <footer class={`ending ${status}`}>
      <span title={[...changedFiles, describeUsage(usage)].join("\n")}>{facts.filter(Boolean).join(" · ")}</span>
      {inReview && (
        <>
          <IconButton icon="check" label="Accept this turn's changes" onClick={() => run("accept", { turnId })} />
          <IconButton icon="close" label="Reject this turn's changes" onClick={() => run("reject", { turnId })} />
          <IconButton
            icon="comment"
            label="Comment on this turn's changes"
            onClick={() => run("comment", { turnId })}
          />
        </>
      )}
      {changed && <IconButton icon="discard" label="Undo this turn" onClick={() => run("undo", { turnId })} />}
    </footer>
  );
}
