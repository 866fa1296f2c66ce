/** Completion of slash commands and mentions, from the server. */

import { useLayoutEffect, useState } from "preact/hooks";
import type { Completions } from "../src/protocol";
import { post, useMessage } from "./host";

const COMPLETABLE = /^\/[^\n]*$|(^|\s)@\S*$/;

/** `typed` is the draft up to the cursor, and `replace` is given what should stand in its place. */
export function useSuggestions(typed: string, replace: (typed: string) => void) {
  const [offer, setOffer] = useState<{ text: string; completions: Completions }>();
  const [selected, select] = useState(0);
  const wanted = COMPLETABLE.test(typed);
  const { start = 0, items = [] } = (wanted && offer?.completions) || {};
  // An older list stays up until the next arrives, so that it does not flicker. It cannot be chosen from.
  const fresh = offer?.text === typed;

  useLayoutEffect(() => (wanted ? post({ type: "complete", text: typed }) : setOffer(undefined)), [typed]);
  useMessage("completions", (message) => {
    if (message.text !== typed) return;
    setOffer(message);
    select(0);
  });

  function choose(label: string): void {
    if (!fresh) return;
    setOffer(undefined);
    replace(typed.slice(0, start) + label + (label.endsWith("/") ? "" : " "));
  }

  /** True if the key was meant for the list. */
  function press({ key, shiftKey }: KeyboardEvent): boolean {
    const label = items[selected]?.label;
    if (!label || shiftKey) return false;
    const begun = typed.slice(start);
    if (key === "ArrowDown") select((selected + 1) % items.length);
    else if (key === "ArrowUp") select((selected + items.length - 1) % items.length);
    else if (key === "Escape") setOffer(undefined);
    else if (key === "Tab" || (key === "Enter" && fresh && begun !== label && (begun || selected))) choose(label);
    else return false;
    return true;
  }

  const list = items.length > 0 && (
    <ul class="suggestions" id="suggestions" role="listbox" aria-busy={!fresh}>
      {items.map(({ label, detail }, index) => (
        <li
          id={`suggestion-${index}`}
          role="option"
          aria-selected={index === selected}
          ref={(row) => void (index === selected && row?.scrollIntoView({ block: "nearest" }))}
          onMouseDown={(event) => (event.preventDefault(), choose(label))}
        >
          <span>{label}</span>
          <span class="glimpse">{detail}</span>
        </li>
      ))}
    </ul>
  );
  return { list, press, activeId: list ? `suggestion-${selected}` : undefined };
}
