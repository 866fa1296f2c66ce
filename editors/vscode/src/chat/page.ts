import * as vscode from "vscode";

/** The policy admits our own files and nothing else: no inline script or style, no image, no connection. */
export function loadPage(webview: vscode.Webview, extension: vscode.Uri): void {
  const folder = vscode.Uri.joinPath(extension, "dist");
  const [files, nonce] = [webview.asWebviewUri(folder), crypto.randomUUID()];
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  webview.options = { enableScripts: true, enableForms: false, enableCommandUris: false, localResourceRoots: [folder] };
  webview.html = `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
    <link rel="stylesheet" href="${files}/webview.css">
  </head>
  <body><script nonce="${nonce}" src="${files}/webview.js"></script></body>
</html>`;
}
