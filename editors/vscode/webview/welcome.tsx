import { Icon } from "./controls";
import { KEYS } from "./wording";

const HINTS = [
  ["@", "Mention a file, a symbol or the problems"],
  ["/", "Run a command"],
  [KEYS.inlineChat, "Edit the selection in place"],
  [KEYS.codeActions, "Fix, explain, document or test"],
];

export function Welcome() {
  return (
    <div class="welcome">
      <Icon name="sparkle" />
      <h1>What shall we work on?</h1>
      <p>The agent reads your unsaved text, and checks each edit with the project's language servers.</p>
      <dl>
        {HINTS.map(([keys, effect]) => (
          <>
            <dt>
              <kbd>{keys}</kbd>
            </dt>
            <dd>{effect}</dd>
          </>
        ))}
      </dl>
    </div>
  );
}
