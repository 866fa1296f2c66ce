import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

export function Icon({ name, spin }: { name: string; spin?: boolean }) {
  return <span class={`codicon codicon-${name}${spin ? " codicon-modifier-spin" : ""}`} aria-hidden="true" />;
}

export function Spinner() {
  return <Icon name="loading" spin />;
}

export function IconButton({ icon, label, onClick }: { icon: string; label: string; onClick: () => void }) {
  return <button class={`icon-button codicon codicon-${icon}`} title={label} aria-label={label} onClick={onClick} />;
}

export function Counts({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="counts">
      <span class="added">+{added}</span> <span class="removed">−{removed}</span>
    </span>
  );
}

interface FoldProps {
  class: string;
  heading: ComponentChildren;
  /** Beside the heading, and not part of its button. */
  actions?: ComponentChildren;
  /** Holds until the user folds or unfolds it. */
  open?: boolean;
  children?: ComponentChildren;
}

export function Fold({ class: kind, heading, actions, open = false, children }: FoldProps) {
  const [chosen, choose] = useState<boolean>();
  const shown = Boolean(children) && (chosen ?? open);
  return (
    <section class={`fold ${kind}`}>
      <header>
        <button class="heading" aria-expanded={shown} disabled={!children} onClick={() => choose(!shown)}>
          {heading}
          {children ? <Icon name={shown ? "chevron-down" : "chevron-right"} /> : null}
        </button>
        {actions}
      </header>
      {shown && <div class="body">{children}</div>}
    </section>
  );
}
