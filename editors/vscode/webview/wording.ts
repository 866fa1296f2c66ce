import type { Usage } from "../src/protocol";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

const MAC = navigator.userAgent.includes("Mac");

/** The default bindings, as a page cannot ask for the user's own. */
export const KEYS = MAC
  ? { inlineChat: "⌘I", codeActions: "⌘.", openChat: "⌃⌘I" }
  : { inlineChat: "Ctrl+I", codeActions: "Ctrl+.", openChat: "Ctrl+Alt+I" };

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function tokens(number: number): string {
  return compact.format(number);
}

export function cost({ costUsd }: Usage): string {
  return costUsd === null ? "" : `$${costUsd.toFixed(costUsd < 0.01 && costUsd > 0 ? 4 : 2)}`;
}

export function describeUsage(usage: Usage): string {
  const cached = usage.input ? ` (${Math.round((100 * usage.cached) / usage.input)}% cached)` : "";
  return `${tokens(usage.input)} tokens in${cached}, ${tokens(usage.output)} out, ${cost(usage) || "cost unknown"}`;
}

/** Characters that hide or reorder text are spelled out, so that what is approved is what is read. */
export function visible(text: string): string {
  return text.replace(/(?![\t\n])[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029]/gu, (character) => {
    return `<U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}
