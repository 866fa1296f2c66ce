/** Read a unified diff. Lines are counted off against each hunk's header, as code can look like a file's. */

export interface Row {
  kind: "added" | "removed" | "same" | "gap";
  text: string;
  /** In the new text. */
  line?: number;
}

export interface FileDiff {
  name: string;
  rows: Row[];
}

const HUNK = /^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

export function parseDiff(diff: string): FileDiff[] {
  const files: FileDiff[] = [];
  let [oldLeft, newLeft, line] = [0, 0, 0];
  for (const raw of diff.split("\n")) {
    const [file, hunk] = [files.at(-1), HUNK.exec(raw)];
    if (file && oldLeft + newLeft > 0) {
      const kind = raw[0] === "+" ? "added" : raw[0] === "-" ? "removed" : "same";
      file.rows.push({ kind, text: raw.slice(1), line: kind === "removed" ? undefined : line++ });
      if (kind !== "added") oldLeft--;
      if (kind !== "removed") newLeft--;
    } else if (raw.startsWith("--- ")) {
      files.push({ name: raw.replace(/^--- (a\/)?/, ""), rows: [] });
    } else if (file && raw.startsWith("+++ b/")) {
      file.name = raw.slice("+++ b/".length);
    } else if (file && hunk) {
      [oldLeft, line, newLeft] = [Number(hunk[1] ?? 1), Number(hunk[2]), Number(hunk[3] ?? 1)];
      if (file.rows.length) file.rows.push({ kind: "gap", text: "" });
    }
  }
  return files;
}

export function tally(files: FileDiff[]): { added: number; removed: number } {
  const lines = (kind: Row["kind"]) => files.flatMap(({ rows }) => rows).filter((row) => row.kind === kind).length;
  return { added: lines("added"), removed: lines("removed") };
}
