"""Setting up the SDK's OAuth client for one MCP server. Import this late."""

import httpx2
from mcp.client.oauth import (
    AuthContext,
    FileOAuthStore,
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from swarm_tui.settings.user_state import state_folder
from swarm_tui.tools.mcp_variables import Launch


def auth_for(launch: Launch, issuer: str | None = None) -> UserAuth | None:
    """Returns what sends and refreshes the tokens stored for this URL. It never opens a browser.

    A client that the entry names is shown only to `issuer`, or else to the issuer of the stored
    tokens. So only a new sign-in can make a server's word decide where its secret goes.
    """
    oauth = launch.entry.oauth
    has_own_login = "authorization" in map(str.lower, launch.headers)
    if not launch.url or not oauth.enabled or has_own_login or httpx2.URL(launch.url).userinfo:
        return None
    store = FileOAuthStore(state_folder("mcp-sign-ins"), encryption_key=None)
    plain = OAuthApp("swarm-tui", store=store).auth(launch.url, user_id="user")

    async def settings(_: AuthContext) -> ServerSettings:
        client, known_issuer = None, issuer
        if launch.client_id and not issuer and (tokens := await plain.get_tokens()):
            known_issuer = tokens.authorization_server.issuer
        if launch.client_id and known_issuer:
            secret = launch.client_secret or None
            client = RegisteredClient(
                issuer=known_issuer, client_id=launch.client_id, client_secret=secret
            )
        return ServerSettings(
            client=client,
            scopes=oauth.scopes,
            redirect_uri=oauth.fixed_redirect,
            allow_fixed_redirect_uri=bool(oauth.fixed_redirect),
        )

    app = OAuthApp("swarm-tui", store=store, server_settings=settings)
    return app.auth(launch.url, user_id="user")
