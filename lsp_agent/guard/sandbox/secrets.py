"""Where users keep secrets, and how to blank those that cannot be hidden."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Mapping

from lsp_agent.guard.sandbox.layout import files_in
from lsp_agent.guard.sandbox.site import Site

_IN_HOME = """
    .ssh .gnupg .netrc .authinfo .authinfo.gpg .git-credentials .password-store .pki .vault-token .pgpass .my.cnf
    .aws .azure .kube .docker .oci .boto .s3cfg .terraform.d/credentials.tfrc.json .pulumi/credentials.json
    .npmrc .pypirc .gem/credentials .cargo/credentials .cargo/credentials.toml .m2/settings.xml .cache/huggingface/token
    .claude.json .claude/.credentials.json .codex/auth.json .gemini .pi/agent/auth.json .continue .aider.conf.yml .env
    .bash_history .zsh_history .python_history .psql_history .mozilla .thunderbird
    .local/share/keyrings .local/share/kwalletd .local/share/opencode/auth.json .local/share/fish/fish_history
    Library/Keychains Library/Cookies
""".split()  # noqa: SIM905
_IN_CONFIG = """
    gh hub glab-cli git/credentials gcloud doctl op rclone sops github-copilot containers/auth.json
    google-chrome chromium BraveSoftware
""".split()  # noqa: SIM905
_NAMING_A_SECRET_FILE = ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG", "GNUPGHOME")

_SECRET_NAME = re.compile(
    r"(^|_)(TOKEN|SECRETS?|CREDENTIALS?|PASS|PASSPHRASE|PAT|AUTH|AUTHTOKEN|APIKEY|KEY|KEY_ID|SOCK|SOCKET)$"
    r"|SECRET_|PASSW(OR)?D|^OP_SESSION|^(VSCODE|KITTY|WEZTERM)_|ASKPASS"
    r"|^(DBUS_SESSION_BUS_ADDRESS|DOCKER_HOST|GPG_AGENT_INFO|(WAYLAND_)?DISPLAY|XAUTHORITY|TMUX|NVIM(_LISTEN_ADDRESS)?)$",
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")
_VALUE = re.compile(rb"""[=:]\s*["']?(.{8,}?)["',]*$""")
_SHORTEST_LINE = 8
_LONGEST_WORD = 15
_MAX_BYTES = 64 << 10


def home_secrets(site: Site) -> list[str]:
    named = filter(os.path.isabs, (site.environment.get(name, "") for name in _NAMING_A_SECRET_FILE))
    return [*(f"{site.home}/{name}" for name in _IN_HOME), *(f"{site.config}/{name}" for name in _IN_CONFIG), *named]


def secret_variables(environment: Mapping[str, str]) -> list[str]:
    """A proxy's password stays, since a command that is given the network cannot reach it otherwise."""
    return [
        name
        for name, value in environment.items()
        if _SECRET_NAME.search(name) or (_URL_WITH_PASSWORD.search(value) and not name.upper().endswith("_PROXY"))
    ]


def secret_texts(paths: Iterable[str], approved: Collection[str]) -> list[bytes]:
    """The lines of these files, and the values in them that are not plain words. The longest come first."""
    texts = set()
    for file in (file for path in paths for file in files_in(path) if os.path.realpath(file) not in approved):
        with contextlib.suppress(OSError), open(file, "rb") as opened:
            for line in map(bytes.strip, opened.read(_MAX_BYTES).splitlines()):
                if len(line) >= _SHORTEST_LINE and not line.startswith((b"# ", b"-----")):
                    texts.add(line)
                    if (value := _VALUE.search(line)) and (not value[1].isalpha() or len(value[1]) > _LONGEST_WORD):
                        texts.add(value[1])
    return sorted(texts, key=len, reverse=True)
