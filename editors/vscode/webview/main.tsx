import "@vscode/codicons/dist/codicon.css";
import "./styles/base.css";
import "./styles/log.css";
import "./styles/code.css";
import "./styles/dock.css";

import { render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { PanelState } from "../src/chat/bridge";
import { Composer } from "./composer";
import { post, useMessage } from "./host";
import { Transcript } from "./items";
import { Log } from "./log";
import { QuestionCard } from "./question-card";
import { Setup } from "./setup";
import { Changes, Todos } from "./trays";
import { Welcome } from "./welcome";

function Chat() {
  const [state, setState] = useState<PanelState>({ availability: { state: "starting" }, working: false, changes: [] });
  const [{ transcript, drawing }, setShown] = useState({ transcript: new Transcript(), drawing: 0 });
  const { question, changes } = state;

  useMessage("state", (message) => setState(message.state));
  useMessage("entries", ({ entries, replace }) => {
    setShown((shown) => {
      const next = replace ? { transcript: new Transcript(), drawing: shown.drawing + 1 } : { ...shown };
      for (const entry of entries) next.transcript.add(entry);
      return next;
    });
  });
  useLayoutEffect(() => post({ type: "loaded" }), []);
  // An answered question takes its focus with it.
  useLayoutEffect(() => {
    if (!question && document.hasFocus() && document.activeElement === document.body) {
      document.querySelector("textarea")?.focus();
    }
  }, [question?.id]);

  const said = transcript.items.flatMap((item) => (item.kind === "user" || item.kind === "command" ? [item.text] : []));
  return (
    <>
      {transcript.items.length ? <Log key={drawing} transcript={transcript} state={state} /> : <Welcome />}
      <div class="dock">
        <Setup state={state} />
        {transcript.todos.length > 0 && <Todos todos={transcript.todos} open={state.working && !question} />}
        {changes.length > 0 && <Changes files={changes} open={!question} />}
        {question && <QuestionCard key={question.id} question={question} />}
        <Composer state={state} said={said} />
      </div>
    </>
  );
}

render(<Chat />, document.body.appendChild(document.createElement("main")));
