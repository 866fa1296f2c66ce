/** A permission, a plan, trust, or the model's own question. It never takes the focus, so no stray key can answer it. */

import { useMemo, useRef } from "preact/hooks";
import type { Question } from "../src/chat/bridge";
import { Icon } from "./controls";
import { Diff } from "./diff";
import { post, run, useMessage } from "./host";
import { Markdown } from "./markdown";
import { parseDiff, type FileDiff } from "./unified";
import { visible } from "./wording";

const ICONS = { permission: "shield", question: "question", plan: "checklist", trust: "workspace-unknown" };

export function QuestionCard({ question }: { question: Question }) {
  const { id, kind, options, reason, uris } = question;
  const card = useRef<HTMLElement>(null);
  const words = useRef<HTMLInputElement>(null);
  const isChoice = !options.some((option) => option.id === "reject");
  const answer = (answer: string) => post({ type: "answer", id, answer: { answer, feedback: words.current?.value } });

  function pressed(event: KeyboardEvent): void {
    const chosen = options[Number(event.key) - 1];
    if (event.isComposing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target !== words.current) {
      if (chosen) answer(chosen.id);
    } else if (event.key === "Enter" && words.current?.value.trim()) {
      answer("reject");
    }
  }

  useMessage("focus", () => card.current?.focus());

  return (
    <section class="question" role="alertdialog" aria-labelledby="asked" tabIndex={-1} ref={card} onKeyDown={pressed}>
      <h2 id="asked">
        <Icon name={ICONS[kind]} />
        <span role="alert">{visible(titleOf(question))}</span>
      </h2>
      {reason && <p class="reason">{visible(reason)}</p>}
      {useMemo(() => detailOf(question), [id])}
      <div class={isChoice ? "options stacked" : "options"}>
        {options.map((option, index) => (
          <button
            class={option.id === "allow" ? "primary" : "secondary"}
            // The second click of a double click would land on the next question.
            onClick={({ detail }) => detail < 2 && answer(option.id)}
          >
            <kbd aria-hidden="true">{index + 1}</kbd>
            {visible(option.label)}
          </button>
        ))}
        {kind === "plan" && (
          <button class="link" onClick={() => run("openUri", uris[0])}>
            Edit the plan
          </button>
        )}
        {isChoice && (
          <button class="link" onClick={() => answer("reject")}>
            Skip
          </button>
        )}
      </div>
      {kind !== "trust" && (
        <input
          ref={words}
          aria-label="Your own words"
          placeholder={isChoice ? "Answer in your own words" : "Or say what to do instead"}
        />
      )}
    </section>
  );
}

function isCommand({ kind, tool }: Question): boolean {
  return kind === "permission" && tool === "bash";
}

/** Never for a command, which could be written to read as a diff and so hide its other lines. */
function diffOf(question: Question): FileDiff[] {
  const { kind, uris, detail } = question;
  return kind === "permission" && uris.length && !isCommand(question) ? parseDiff(detail) : [];
}

function titleOf(question: Question): string {
  if (isCommand(question)) return "Run this command?";
  if (diffOf(question).length) return "Make this edit?";
  return question.kind === "permission" ? `Allow ${question.title}?` : question.title;
}

function detailOf(question: Question) {
  const [{ kind, detail }, files] = [question, diffOf(question)];
  if (!detail) return null;
  if (files.length) return <Diff files={files} named />;
  return (
    <div class="scroller" tabIndex={0}>
      {kind === "plan" ? <Markdown text={detail} /> : <pre>{visible(detail)}</pre>}
    </div>
  );
}
