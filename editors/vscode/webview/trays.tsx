/** What stays in view above the message box: the to-do list, and the changes that await review. */

import type { ChangedFile } from "../src/chat/bridge";
import type { Todo } from "../src/protocol";
import { Counts, Fold, Icon, IconButton } from "./controls";
import { run } from "./host";
import { count } from "./wording";

const TODO_ICONS = { pending: "circle-large-outline", in_progress: "record", completed: "pass" };
const FILE_ICONS = { changed: "diff-modified", created: "diff-added", deleted: "diff-removed" };

export function Todos({ todos, open }: { todos: Todo[]; open: boolean }) {
  const done = todos.filter(({ status }) => status === "completed").length;
  const heading = (
    <>
      <span class="verb">
        To-do {done}/{todos.length}
      </span>
      <span class="glimpse">{todos.find(({ status }) => status === "in_progress")?.content}</span>
    </>
  );
  return (
    <Fold class="tray todos" heading={heading} open={open && done < todos.length}>
      <ul>
        {todos.map(({ content, status }) => (
          <li class={status} aria-label={`${content}: ${status.replace("_", " ")}`}>
            <Icon name={TODO_ICONS[status]} />
            <span>{content}</span>
          </li>
        ))}
      </ul>
    </Fold>
  );
}

export function Changes({ files, open }: { files: ChangedFile[]; open: boolean }) {
  const actions = (
    <>
      <button class="primary" onClick={() => run("acceptAll")}>
        Accept all
      </button>
      <button class="secondary" onClick={() => run("rejectAll")}>
        Reject all
      </button>
      <IconButton icon="diff-multiple" label="Show all changes" onClick={() => run("compareAll")} />
    </>
  );
  return (
    <Fold
      class="tray changes"
      heading={
        <span class="glimpse">
          {count(files.length, "file")} <span class="if-wide">to review</span>
        </span>
      }
      actions={actions}
      open={open}
    >
      <ul>
        {files.map(({ uri, name, state, added, removed }) => (
          <li key={uri}>
            <button class="heading" title={`${name}, ${state}`} onClick={() => run("showChange", { uri })}>
              <Icon name={FILE_ICONS[state]} />
              <span class="glimpse">{name}</span>
              <Counts added={added} removed={removed} />
            </button>
            <IconButton icon="check" label={`Accept ${name}`} onClick={() => run("accept", { uri })} />
            <IconButton icon="close" label={`Reject ${name}`} onClick={() => run("reject", { uri })} />
            <IconButton icon="diff" label={`Compare ${name}`} onClick={() => run("compare", { uri })} />
          </li>
        ))}
      </ul>
    </Fold>
  );
}
