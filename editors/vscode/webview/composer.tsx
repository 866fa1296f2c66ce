/** The message box, with the code that will go along. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Attachment, PanelState } from "../src/chat/bridge";
import { Icon, IconButton } from "./controls";
import { post, run, useMessage, vscode } from "./host";
import { useSuggestions } from "./suggestions";
import { Meter, Pickers } from "./toolbar";
import { KEYS } from "./wording";

export function Composer({
  state: { status, working, question, inView },
  said,
}: {
  state: PanelState;
  said: string[];
}) {
  const box = useRef<HTMLTextAreaElement>(null);
  const [draft, setDraft] = useState({ text: vscode.getState()?.draft ?? "", cursor: 0 });
  const [attached, setAttached] = useState<Attachment[]>([]);
  const [withView, setWithView] = useState(true);
  const [refusal, setRefusal] = useState("");
  const view = attached.some(({ label }) => label === inView?.label) ? undefined : inView;
  const hint = working ? "Steer the agent, or Esc to stop it" : "Ask anything. @ for context, / for commands";
  const suggestions = useSuggestions(draft.text.slice(0, draft.cursor), (typed) => {
    write(typed + draft.text.slice(draft.cursor), typed.length);
  });

  // The box owns its text, so that a redraw during a keystroke cannot set it back.
  function write(text: string, cursor = text.length): void {
    box.current!.value = text;
    box.current!.setSelectionRange(cursor, cursor);
    read();
  }

  function read(): void {
    const { value: text, selectionEnd: cursor } = box.current!;
    setDraft({ text, cursor });
    vscode.setState({ draft: text });
  }

  function send(): void {
    const text = box.current!.value.trimEnd();
    if (!text) return;
    post({ type: "send", text, context: [...attached, ...(view && withView ? [view] : [])] });
    write("");
    setAttached([]);
    setRefusal("");
  }

  /** Only in a box that is empty or holds an earlier message, so that no draft is lost. */
  function recall(step: number): boolean {
    const messages = [...new Set(said), ""];
    const at = messages.indexOf(draft.text);
    const onEdge = !(step < 0 ? draft.text.slice(0, draft.cursor) : draft.text.slice(draft.cursor)).includes("\n");
    const message = at >= 0 && onEdge ? messages[at + step] : undefined;
    if (message !== undefined) write(message);
    return message !== undefined;
  }

  function press(event: KeyboardEvent): boolean {
    if (suggestions.press(event)) return true;
    if (event.shiftKey) return false;
    if (event.key === "ArrowUp" || event.key === "ArrowDown") return recall(event.key === "ArrowUp" ? -1 : 1);
    if (event.key === "Enter") send();
    else if (event.key === "Escape" && working) run("cancel");
    else return false;
    return true;
  }

  useLayoutEffect(() => write(draft.text), []);
  useMessage("focus", () => question || box.current?.focus());
  useMessage("attach", ({ attachment }) => {
    setAttached((others) => [
      ...others.filter((other) => JSON.stringify(other) !== JSON.stringify(attachment)),
      attachment,
    ]);
  });
  useMessage("unsent", ({ text, context, reason }) => {
    write([text, box.current!.value].filter(Boolean).join("\n"));
    setAttached((others) => [...context, ...others]);
    setRefusal(reason);
  });

  return (
    <div class="composer">
      {suggestions.list}
      {refusal && (
        <div class="remark error" role="alert">
          <Icon name="error" />
          <span>Not sent. {refusal}</span>
        </div>
      )}
      <div class="chips">
        {view && (
          <button
            class="chip"
            aria-pressed={withView}
            title="Send what is selected or on screen with each message"
            onClick={() => setWithView(!withView)}
          >
            <Icon name={withView ? "eye" : "eye-closed"} />
            <span class="glimpse">{view.label}</span>
          </button>
        )}
        {attached.map((item) => (
          <button class="chip" title="Remove" onClick={() => setAttached(attached.filter((other) => other !== item))}>
            <Icon name="close" />
            <span class="glimpse">{item.label}</span>
          </button>
        ))}
      </div>
      <textarea
        ref={box}
        aria-label="Message"
        aria-autocomplete="list"
        aria-controls="suggestions"
        aria-activedescendant={suggestions.activeId}
        placeholder={question ? `${KEYS.openChat}, then a number, answers` : hint}
        onInput={read}
        onKeyUp={read}
        onClick={read}
        onKeyDown={(event) => !event.isComposing && press(event) && event.preventDefault()}
      />
      <div class="toolbar">
        {status && <Pickers status={status} />}
        <span class="spacer" />
        {status && <Meter status={status} />}
        {working && <IconButton icon="stop-circle" label="Stop" onClick={() => run("cancel")} />}
        {(!working || draft.text) && <IconButton icon="send" label="Send" onClick={send} />}
      </div>
    </div>
  );
}
