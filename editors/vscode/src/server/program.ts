/** Find the `lsp-agent` program, or install the wheel that the extension carries. */

import { execFile } from "node:child_process";
import { mkdir, readdir } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import which from "which";
import { SECTION, setUserSetting, userSetting } from "./settings";

const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];

export class Program {
  private readonly storage: string;
  private readonly environment: string;
  private readonly scripts: string;

  constructor(private readonly context: vscode.ExtensionContext) {
    this.storage = context.globalStorageUri.fsPath;
    this.environment = path.join(this.storage, `server-${context.extension.packageJSON.version}`);
    this.scripts = path.join(this.environment, process.platform === "win32" ? "Scripts" : "bin");
  }

  async find(): Promise<string | undefined> {
    const chosen = userSetting<string>("path")?.replace(/^~(?=[\\/])/, homedir);
    if (!chosen) return onPath("lsp-agent", this.scripts);
    if (path.isAbsolute(chosen) && (await which(chosen, { nothrow: true }))) return chosen;
    throw new Error(`The setting ${SECTION}.path is "${chosen}", which is not the absolute path of a program.`);
  }

  async locate(): Promise<void> {
    const [file] = (await vscode.window.showOpenDialog({ title: "Choose the lsp-agent program" })) ?? [];
    if (file) await setUserSetting("path", file.fsPath);
  }

  async install(): Promise<void> {
    const wheels = this.context.asAbsolutePath("dist/server");
    const wheelFiles = (await readdir(wheels)).map((name) => path.join(wheels, name));
    await mkdir(this.storage, { recursive: true });
    await this.run("Create an environment", await findPython(), ["-m", "venv", "--clear", this.environment]);
    await this.run("Install the server", path.join(this.scripts, "python"), ["-m", "pip", "install", ...wheelFiles]);
    await setUserSetting("path", undefined);
  }

  /** As a task, so that the user sees the output. It runs outside the project, whose modules Python would import. */
  private async run(name: string, python: string, args: string[]): Promise<void> {
    const process = new vscode.ProcessExecution(python, args, { cwd: this.storage });
    const task = new vscode.Task({ type: "process" }, vscode.TaskScope.Workspace, name, "lsp-agent", process);
    const { promise: exited, resolve } = Promise.withResolvers<number | undefined>();
    const listener = vscode.tasks.onDidEndTaskProcess(({ execution, exitCode }) => {
      if (execution.task.source === task.source && execution.task.name === name) resolve(exitCode);
    });
    try {
      await vscode.tasks.executeTask(task);
      if ((await exited) !== 0) throw new Error(`The step "${name}" failed. The terminal says why.`);
    } finally {
      listener.dispose();
    }
  }
}

/** Only in folders named by an absolute path: any other could lead into the project. */
async function onPath(name: string, ...first: string[]): Promise<string | undefined> {
  const folders = [...first, ...(process.env.PATH ?? "").split(path.delimiter), path.join(homedir(), ".local", "bin")];
  const candidates = folders.filter((folder) => path.isAbsolute(folder)).map((folder) => path.join(folder, name));
  const found = await Promise.all(candidates.map((candidate) => which(candidate, { nothrow: true })));
  return found.find((program) => program !== null);
}

async function findPython(): Promise<string> {
  const probe = ["-I", "-c", "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))"];
  for (const name of PYTHONS) {
    const python = await onPath(name);
    if (python && (await promisify(execFile)(python, probe).catch(() => false))) return python;
  }
  throw new Error("The server needs Python 3.11 or later, with its venv module, and there is none on PATH.");
}
