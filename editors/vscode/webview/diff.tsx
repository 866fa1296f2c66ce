import { useState } from "preact/hooks";
import { highlight } from "./highlight";
import { run } from "./host";
import type { FileDiff, Row } from "./unified";
import { count, visible } from "./wording";

const ROWS_AT_FIRST = 300;
const SIGNS = { added: "+", removed: "−", same: " ", gap: "⋯" };

export function Diff({ files, named }: { files: FileDiff[]; named: boolean }) {
  return (
    <div class="diff scroller" tabIndex={0}>
      {files.map((file) => (
        <FileRows file={file} named={named} />
      ))}
    </div>
  );
}

function FileRows({ file: { name, rows }, named }: { file: FileDiff; named: boolean }) {
  const [limit, setLimit] = useState(ROWS_AT_FIRST);
  const language = name.split(".").at(-1) ?? "";
  const open = (row?: Row) => run("openFile", row?.line ? `${name}:${row.line}` : name);
  return (
    <>
      {named && (
        <button class="file" onClick={() => open(rows.find(({ kind }) => kind === "added"))}>
          {visible(name)}
        </button>
      )}
      {rows.slice(0, limit).map((row) => (
        <div class={`row ${row.kind}`} onDblClick={() => open(row)}>
          <span class="number">{row.line}</span>
          <span class="sign">{SIGNS[row.kind]}</span>
          <span class="source" dangerouslySetInnerHTML={{ __html: highlight(visible(row.text), language) }} />
        </div>
      ))}
      {rows.length > limit && (
        <button class="file" onClick={() => setLimit(Infinity)}>
          Show {count(rows.length - limit, "more line")}
        </button>
      )}
    </>
  );
}
