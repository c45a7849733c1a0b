"""Which of the user's environment variables a command gets."""

import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
PREFIX_VARIABLES = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "PYENV_ROOT"),
    *("RBENV_ROOT", "NVM_DIR", "VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR"),
    *("SDKMAN_DIR", "DOTNET_ROOT", "GEM_HOME", "ANDROID_HOME", "CUDA_HOME", "COREPACK_HOME"),
    *("UV_PYTHON_INSTALL_DIR", "PLAYWRIGHT_BROWSERS_PATH", "DEVELOPER_DIR", "SDKROOT"),
)
_ALLOWED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "CI", "LOCALE_ARCHIVE"),
    *("LC_ALL", "LC_CTYPE", "LC_COLLATE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME", "LC_MONETARY"),
    *("CC", "CXX", "AR", "LD", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "CPATH"),
    *("LIBRARY_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "CLASSPATH"),
    *("NIX_CC", "NIX_CFLAGS_COMPILE", "NIX_LDFLAGS", "NIX_*_WRAPPER_TARGET_*", "NIX_LD*"),
    *("PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONUTF8", "PYENV_VERSION"),
    *("CONDA_DEFAULT_ENV", "UV_PYTHON", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "PIP_INDEX_URL"),
    *("NODE_ENV", "NODE_PATH", "NODE_OPTIONS", "npm_config_registry", "NPM_CONFIG_REGISTRY"),
    *("GOFLAGS", "GOTOOLCHAIN", "GOPROXY", "GOPRIVATE", "GOSUMDB", "GOEXPERIMENT", "CGO_*"),
    *("RUSTUP_TOOLCHAIN", "RUSTFLAGS", "RUST_BACKTRACE", "GEM_PATH", "RBENV_VERSION"),
    *("ASDF_*_VERSION", "MACOSX_DEPLOYMENT_TARGET", "OMP_NUM_THREADS"),
    *PREFIX_VARIABLES,
    *CERTIFICATE_VARIABLES,
)
_PROXIES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)
_URL_WITH_LOGIN = re.compile(r"://[^/\s]*@")
_NOT_A_TERMINAL = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat"}


def users_variables(api_keys: Collection[str]) -> dict[str, str]:
    """Return the user's whole environment, but for our API keys."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not any(key in value for key in api_keys)
    }
    return kept | _NOT_A_TERMINAL


def allowed_variables(
    api_keys: Collection[str], more: Collection[str], *, has_network: bool
) -> dict[str, str]:
    """Return what builds are known to need, and what the user has named in `more`."""
    known = (*_ALLOWED, *_PROXIES) if has_network else _ALLOWED
    kept = {}
    for name, value in users_variables(api_keys).items():
        is_known = _matches(name, known) and not _URL_WITH_LOGIN.search(value)
        if is_known or _matches(name, more):
            kept[name] = value
    return kept | _NOT_A_TERMINAL


def _matches(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(fnmatchcase(name, each) for each in patterns if "*" in each)
