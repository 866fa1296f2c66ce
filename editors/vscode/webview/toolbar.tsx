import { MODES, type Status } from "../src/protocol";
import { Icon } from "./controls";
import { run } from "./host";
import { cost, describeUsage, tokens } from "./wording";

export function Pickers({ status: { mode, model } }: { status: Status }) {
  return (
    <>
      <button
        class={`picker ${mode}`}
        title={MODES[mode].summary}
        aria-label={`Mode: ${mode}`}
        onClick={() => run("pickMode")}
      >
        <Icon name={MODES[mode].icon} />
        {mode}
      </button>
      <button class="picker model" title={model} aria-label={`Model: ${model}`} onClick={() => run("pickModel")}>
        <span class="glimpse">{model.slice(model.indexOf("/") + 1)}</span>
        <Icon name="chevron-down" />
      </button>
    </>
  );
}

export function Meter({ status: { contextTokens, contextWindow, usage } }: { status: Status }) {
  if (!contextTokens) return null;
  const context = `Context: ${tokens(contextTokens)}${contextWindow ? ` of ${tokens(contextWindow)}` : ""} tokens`;
  return (
    <span class="meter" title={`${context}\nThis chat: ${describeUsage(usage)}`}>
      {contextWindow && (
        <svg viewBox="0 0 14 14" role="img" aria-label={context}>
          <circle cx="7" cy="7" r="5" />
          <circle
            cx="7"
            cy="7"
            r="5"
            pathLength={100}
            stroke-dasharray={`${Math.ceil((100 * contextTokens) / contextWindow)} 100`}
          />
        </svg>
      )}
      <span class="if-wide">
        {tokens(contextTokens)}
        {cost(usage) && " · "}
      </span>
      {cost(usage)}
    </span>
  );
}
