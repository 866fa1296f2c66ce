/** What stands between the user and a first message, and the way past it. */

import type { Availability, PanelState } from "../src/chat/bridge";
import { Icon, Spinner } from "./controls";
import { FixOffer } from "./fix-offer";
import { run } from "./host";

interface Obstacle {
  title: string;
  detail?: string;
  /** Each label's command. With none, there is only waiting. */
  remedies?: Record<string, string>;
}

const OBSTACLES: Record<Exclude<Availability["state"], "ready">, Obstacle> = {
  starting: { title: "Starting the server" },
  installing: { title: "Installing the server" },
  noFolder: {
    title: "Open a folder",
    detail: "The agent works in a project.",
    remedies: { "Open Folder": "openFolder" },
  },
  untrusted: {
    title: "This folder is in Restricted Mode",
    detail: "The agent reads files and runs commands, so it starts only in a folder that you trust.",
    remedies: { "Manage Trust": "manageTrust" },
  },
  missing: {
    title: "The server is not installed",
    detail:
      "Install puts it in a private Python environment, and pip fetches its dependencies. It needs Python 3.11 or later.",
    remedies: { Install: "install", "Locate…": "locate", "Look Again": "restart" },
  },
  failed: {
    title: "The server is not running",
    remedies: { Restart: "restart", "Show Log": "showLog", Settings: "openSettings" },
  },
};

function obstacleOf({ availability, status, fault }: PanelState): Obstacle | undefined {
  if (availability.state !== "ready") return { ...OBSTACLES[availability.state], ...availability };
  if (fault)
    return {
      title: "The agent cannot work yet",
      detail: fault,
      remedies: { Settings: "openSettings", Restart: "restart" },
    };
  if (!status?.problem) return undefined;
  const remedies = { "Set API Key": "setKey", "Switch Model": "pickModel", Settings: "openSettings" };
  return { title: "The model needs setting up", detail: status.problem, remedies };
}

export function Setup({ state, idle }: { state: PanelState; idle: boolean }) {
  const obstacle = obstacleOf(state);
  if (!obstacle) return state.offersFixOnSave && state.status && idle ? <FixOffer /> : null;
  const { title, detail, remedies } = obstacle;
  return (
    <section class="setup" role="status">
      <h2>
        {remedies ? <Icon name="warning" /> : <Spinner />}
        <span>{title}</span>
      </h2>
      {detail && <p class="reason">{detail}</p>}
      <div class="options">
        {Object.entries(remedies ?? {}).map(([label, command], index) => (
          <button class={index ? "secondary" : "primary"} onClick={() => run(command)}>
            {label}
          </button>
        ))}
      </div>
    </section>
  );
}
