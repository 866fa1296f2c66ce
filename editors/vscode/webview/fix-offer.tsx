import { Icon } from "./controls";
import { run } from "./host";

export function FixOffer() {
  return (
    <section class="offer">
      <h2>
        <Icon name="wrench" />
        <span>Fix errors when you save?</span>
      </h2>
      <p class="reason">
        Only a fix that the language servers confirm is used. If they have none, the code around the error goes to the
        model.
      </p>
      <div class="options">
        <button class="secondary" onClick={() => run("answerFixOnSave", "suggest")}>
          Suggest fixes
        </button>
        <button class="secondary" onClick={() => run("answerFixOnSave", "apply")}>
          Apply fixes
        </button>
        <button class="link" onClick={() => run("answerFixOnSave")}>
          No thanks
        </button>
      </div>
    </section>
  );
}
