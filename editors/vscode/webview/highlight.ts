import hljs from "highlight.js/lib/common";

const LONGEST_HIGHLIGHTED = 20_000;

/** HTML in which all of the code is escaped. The language may be a file's extension. */
export function highlight(code: string, language: string): string {
  const known = code.length <= LONGEST_HIGHLIGHTED && hljs.getLanguage(language);
  return hljs.highlight(code, { language: known ? language : "plaintext", ignoreIllegals: true }).value;
}

export function isSourceExtension(extension: string): boolean {
  return hljs.getLanguage(extension) !== undefined;
}
