import "@vscode/codicons/dist/codicon.css";
import "./styles/base.css";
import "./styles/log.css";
import "./styles/code.css";
import "./styles/dock.css";

import { render } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { PanelState } from "../src/chat/bridge";
import { Composer } from "./composer";
import { post, useMessage } from "./host";
import { Transcript } from "./items";
import { Log } from "./log";
import { usePacedRedraw } from "./pacing";
import { QuestionCard } from "./question-card";
import { Setup } from "./setup";
import { Changes, Todos } from "./trays";
import { Welcome } from "./welcome";

/** Entries are taken in as they come, and drawn when there is time. */
function useTranscript() {
  const latest = useRef({ transcript: new Transcript(), generation: 0 });
  const redraw = usePacedRedraw();
  useMessage("entries", ({ entries, replace }) => {
    if (replace) latest.current = { transcript: new Transcript(), generation: latest.current.generation + 1 };
    for (const entry of entries) latest.current.transcript.add(entry);
    redraw();
  });
  return latest.current;
}

function Chat() {
  const [state, setState] = useState<PanelState>({ availability: { state: "starting" }, working: false, changes: [] });
  const { transcript, generation } = useTranscript();
  const { question, changes } = state;

  useMessage("state", (message) => setState(message.state));
  useLayoutEffect(() => post({ type: "loaded" }), []);
  // An answered question takes its focus with it.
  useLayoutEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) {
      document.querySelector("textarea")?.focus();
    }
  }, [question?.id]);

  const said = transcript.items.flatMap((item) => (item.kind === "user" || item.kind === "command" ? [item.text] : []));
  return (
    <>
      {transcript.items.length ? <Log key={generation} transcript={transcript} state={state} /> : <Welcome />}
      <div class="dock">
        <Setup state={state} idle={!transcript.items.length} />
        {transcript.todos.length > 0 && <Todos todos={transcript.todos} open={state.working && !question} />}
        {changes.length > 0 && <Changes files={changes} open={!question} />}
        {question && <QuestionCard key={question.id} question={question} />}
        <Composer state={state} said={said} />
      </div>
    </>
  );
}

render(<Chat />, document.body.appendChild(document.createElement("main")));
