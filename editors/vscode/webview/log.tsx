/** The transcript on screen. It keeps to its end unless the user has scrolled away. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { PanelState } from "../src/chat/bridge";
import { CallCard } from "./call-card";
import { Fold, Icon, IconButton, Spinner } from "./controls";
import { Diff } from "./diff";
import type { Item, Transcript } from "./items";
import { Markdown } from "./markdown";
import { TurnFooter } from "./turn-footer";
import { parseDiff } from "./unified";

const NEAR_END_PIXELS = 24;
const ERRORS_SHOWN_UNASKED = 4;
const FENCED_DIFF = /^(`{3,})diff\n(.*?)\n\1(?:\n|$)(.*)/s;
const CHECK_ICONS = { clean: "pass", errors: "error", pending: "watch", unavailable: "circle-slash" };

export function Log({ transcript: { items, queued }, state }: { transcript: Transcript; state: PanelState }) {
  const log = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const lastTop = useRef(0);
  const [away, setAway] = useState(false);
  const inReview = new Set(state.changes.flatMap(({ turnIds }) => turnIds));

  function toEnd(): void {
    following.current = true;
    log.current?.scrollTo({ top: log.current.scrollHeight });
  }

  // Growth also leaves the view short of the end, so only a move upwards counts as leaving it.
  function scrolled({ scrollTop, scrollHeight, clientHeight }: Element): void {
    const atEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
    following.current = atEnd || (following.current && scrollTop >= lastTop.current);
    lastTop.current = scrollTop;
    setAway(!following.current);
  }

  useLayoutEffect(() => void (following.current && toEnd()));
  useLayoutEffect(toEnd, [items.filter(({ kind }) => kind === "user" || kind === "command").length]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => following.current && toEnd());
    observer.observe(log.current!);
    return () => observer.disconnect();
  }, []);

  return (
    <div class="log-frame">
      <div
        class="log"
        role="log"
        aria-busy={state.working}
        tabIndex={0}
        ref={log}
        onScroll={(event) => scrolled(event.currentTarget)}
        // Folding can bring the end into view without a scroll.
        onClick={({ currentTarget }) => requestAnimationFrame(() => scrolled(currentTarget))}
      >
        {items.map((item, index) => (
          <Drawn
            item={item}
            live={state.working && index === items.length - 1}
            inReview={item.kind === "ending" && inReview.has(item.turnId)}
          />
        ))}
        {queued.map((text) => (
          <div class="user queued" title="The model reads this after its present step">
            {text}
          </div>
        ))}
        {state.working && !state.question && !showsWork(items.at(-1)) && (
          <div class="remark">
            <Spinner /> Working
          </div>
        )}
      </div>
      {away && <IconButton icon="arrow-down" label="Go to the end" onClick={toEnd} />}
    </div>
  );
}

function showsWork(item: Item | undefined): boolean {
  return (
    item?.kind === "reasoning" || (item?.kind === "call" && (item.state === "writing" || item.state === "running"))
  );
}

function Drawn({ item, live, inReview }: { item: Item; live: boolean; inReview: boolean }) {
  return useMemo(() => draw(item, live, inReview), [item, live, inReview]);
}

function draw(item: Item, live: boolean, inReview: boolean) {
  switch (item.kind) {
    case "user":
    case "command":
      return <div class="user">{item.text}</div>;
    case "text":
      return <Markdown text={item.text} />;
    case "reasoning":
      return <Reasoning text={item.text.trim()} live={live} />;
    case "call":
      return item.tool === "todo" && item.state !== "failed" ? null : <CallCard call={item} />;
    case "check":
      return <Check {...item} />;
    case "reply":
      return <Reply text={item.text} />;
    case "ending":
      return <TurnFooter {...item} inReview={inReview} />;
    default:
      return (
        <div class={`remark ${item.kind}`}>
          <Icon name={{ notice: "info", hook: "plug", error: "error" }[item.kind]} />
          <span>{item.text}</span>
        </div>
      );
  }
}

/** A command's answer is plain text, which may start with a diff. */
function Reply({ text }: { text: string }) {
  const [, , diff, rest = text] = FENCED_DIFF.exec(text) ?? [];
  return (
    <div class="reply">
      {diff && <Diff files={parseDiff(diff)} named />}
      {rest}
    </div>
  );
}

function Reasoning({ text, live }: { text: string; live: boolean }) {
  const heading = (
    <>
      {live ? <Spinner /> : <Icon name="lightbulb" />}
      <span class="verb">{live ? "Thinking" : "Thought"}</span>
      {live && <span class="glimpse">{text.slice(text.lastIndexOf("\n") + 1)}</span>}
    </>
  );
  return (
    <Fold class="step reasoning" heading={heading}>
      <Markdown text={text} />
    </Fold>
  );
}

function Check({ status, text }: Item & { kind: "check" }) {
  const [first = "", ...rest] = text.split("\n");
  const heading = (
    <>
      <Icon name={CHECK_ICONS[status]} />
      <span class="glimpse" title={first}>
        {first.replace(/:$/, "")}
      </span>
    </>
  );
  return (
    <Fold
      class={`step check ${status}`}
      heading={heading}
      open={status === "errors" && rest.length <= ERRORS_SHOWN_UNASKED}
    >
      {rest.length > 0 && <pre class="scroller">{rest.join("\n")}</pre>}
    </Fold>
  );
}
