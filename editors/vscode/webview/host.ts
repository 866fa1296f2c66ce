/** The page's line to the extension. */

import { useLayoutEffect, useRef } from "preact/hooks";
import type { FromPage, ToPage } from "../src/chat/bridge";

export const vscode = acquireVsCodeApi<{ draft: string }>();

export function post(message: FromPage): void {
  vscode.postMessage(message);
}

export function run(command: string, argument?: unknown): void {
  post({ type: "run", command, argument });
}

export function useMessage<T extends ToPage["type"]>(type: T, handle: (message: ToPage & { type: T }) => void): void {
  const latest = useRef(handle);
  latest.current = handle;
  useLayoutEffect(() => {
    const listen = ({ data, origin }: MessageEvent) =>
      origin === window.origin && data.type === type && latest.current(data);
    window.addEventListener("message", listen);
    return () => window.removeEventListener("message", listen);
  }, [type]);
}
