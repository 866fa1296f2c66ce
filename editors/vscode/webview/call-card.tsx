import { Counts, Fold, Icon, Spinner } from "./controls";
import { Diff } from "./diff";
import { SUB_AGENT, type Call } from "./items";
import { parseDiff, tally } from "./unified";

const ROWS_SHOWN_UNASKED = 16;
const EDIT = ["edit", "Edit"] as const;
const LOOKS = new Map<string, readonly [icon: string, verb: string]>([
  ["read", ["file", "Read"]],
  ["grep", ["search", "Search"]],
  ["glob", ["search", "Find"]],
  ["bash", ["terminal", "Run"]],
  ["lsp", ["symbol-method", "Look up"]],
  ["edit", EDIT],
  ["apply_patch", EDIT],
  ["write", ["edit", "Write"]],
  ["enter_plan_mode", ["checklist", "Ask to plan"]],
  ["exit_plan_mode", ["checklist", "Propose the plan"]],
  ["question", ["question", "Ask"]],
  ["task", ["organization", "Delegate"]],
  ["run_tests", ["beaker", "Test"]],
  ["web_fetch", ["globe", "Fetch"]],
  ["web_search", ["globe", "Search the web"]],
  ["artifact", ["preview", "Show"]],
]);

export function CallCard({ call }: { call: Call }) {
  const [icon, verb] = LOOKS.get(call.tool) ?? ["tools", call.tool];
  const files = parseDiff(call.diff);
  const names = files.length ? files.map(({ name }) => name) : Object.keys(call.patches);
  const [subAgent, title] = [SUB_AGENT.exec(call.title)?.[0], call.title.replace(SUB_AGENT, "")];
  const subject = names.join(", ") || (title.startsWith(call.tool) ? title.slice(call.tool.length).trim() : title);
  const sum = (side: "added" | "removed") => Object.values(call.patches).reduce((all, patch) => all + patch[side], 0);
  const counts = files.length ? tally(files) : { added: sum("added"), removed: sum("removed") };
  const heading = (
    <>
      {call.state === "failed" ? <Icon name="error" /> : call.state === "done" ? <Icon name={icon} /> : <Spinner />}
      <span class="verb">
        {subAgent}
        {verb}
      </span>
      <span class="subject" title={subject}>
        {subject}
      </span>
      {names.length > 0 && call.state !== "failed" && <Counts {...counts} />}
      {call.state === "failed" && <span role="img" aria-label="failed or stopped" />}
    </>
  );
  const short = files.length > 0 && files.flatMap(({ rows }) => rows).length <= ROWS_SHOWN_UNASKED;
  const output = call.output && (
    <pre class="scroller" tabIndex={0}>
      {call.output}
    </pre>
  );
  return (
    <Fold class={`step call ${call.state}`} heading={heading} open={short}>
      {files.length ? <Diff files={files} named={files.length > 1} /> : output}
    </Fold>
  );
}
