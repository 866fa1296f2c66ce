/** A model's Markdown. It can hold no HTML and no image, and link only to the web or to a file. */

import MarkdownIt, { type Token } from "markdown-it";
import { useMemo } from "preact/hooks";
import { highlight, isSourceExtension } from "./highlight";
import { run } from "./host";

const WEB = /^https?:\/\//i;
const FILE = /^(?!\/\/)[^:]+(:\d+([-:]\d+)?)?$/;
const FILE_IN_CODE = /^[\w./-]*\w\.(\w+)(:\d+([-:]\d+)?)?$/;
const COPIED_MILLISECONDS = 1500;

const markdown = new MarkdownIt({ html: false, linkify: true }).disable("image");
const { escapeHtml } = markdown.utils;
const { rules } = markdown.renderer;

markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (target) => WEB.test(target) || FILE.test(target);

rules.link_open = (tokens, index) => {
  const target = String(tokens[index]?.attrGet("href"));
  return WEB.test(target)
    ? `<a href="${escapeHtml(target)}" title="${escapeHtml(target)}">`
    : fileLink(markdown.normalizeLinkText(target));
};

rules.code_inline = (tokens, index) => {
  const text = tokens[index]?.content ?? "";
  const [code, extension] = [`<code>${escapeHtml(text)}</code>`, FILE_IN_CODE.exec(text)?.[1]];
  const linked = tokens[index - 1]?.type === "link_open";
  return extension && isSourceExtension(extension) && !linked ? `${fileLink(text)}${code}</a>` : code;
};

rules.fence = rules.code_block = (tokens, index) => {
  const { content = "", info = "" } = tokens[index] ?? {};
  const copy = `<button class="icon-button codicon codicon-copy" data-copy title="Copy" aria-label="Copy"></button>`;
  return `<div class="code">${copy}<pre tabindex="0">${highlight(content, info.trim().split(/\W/)[0] ?? "")}</pre></div>`;
};

function fileLink(reference: string): string {
  return `<a role="link" tabindex="0" data-file="${escapeHtml(reference)}" title="${escapeHtml(reference)}">`;
}

function activate({ target }: Event): void {
  const element = (target as Element).closest<HTMLElement>("[data-file], [data-copy]");
  if (element?.dataset.file) return run("openFile", element.dataset.file);
  if (!element) return;
  void navigator.clipboard.writeText(element.nextElementSibling?.textContent.replace(/\n$/, "") ?? "");
  element.classList.replace("codicon-copy", "codicon-check");
  setTimeout(() => element.classList.replace("codicon-check", "codicon-copy"), COPIED_MILLISECONDS);
}

export function Markdown({ text }: { text: string }) {
  const lines = text.split(/\r\n?|\n/);
  return (
    <div
      class="markdown"
      onClick={activate}
      onKeyDown={(event) => event.key === "Enter" && event.target instanceof HTMLAnchorElement && activate(event)}
    >
      {blocksOf(text).map((tokens) => (
        <Block tokens={tokens} source={lines.slice(...(tokens[0]?.map ?? [])).join("\n")} />
      ))}
    </div>
  );
}

/** While an answer streams only its last block is drawn again, which is quick and leaves a selection alone. */
function Block({ tokens, source }: { tokens: Token[]; source: string }) {
  const html = useMemo(() => markdown.renderer.render(tokens, markdown.options, {}), [source]);
  return <div dangerouslySetInnerHTML={{ __html: html }} />;
}

function blocksOf(text: string): Token[][] {
  const blocks: Token[][] = [];
  for (const token of markdown.parse(text, {})) {
    if (token.level === 0 && token.nesting >= 0) blocks.push([]);
    blocks.at(-1)?.push(token);
  }
  return blocks;
}
