"""A bearer token is its user's name, and everything belongs to whoever made it."""

from langgraph_sdk import Auth

auth = Auth()
without_handlers = Auth()


@without_handlers.authenticate
@auth.authenticate
async def authenticate(authorization):
    name = (authorization or "").removeprefix("Bearer ")
    if name not in ("ann", "bob"):
        raise Auth.exceptions.HTTPException(401, "Members only.")
    return {"identity": f"{name}@club.test", "permissions": ["member"], "badge": f"badge of {name}"}


@auth.on
async def own(ctx, value):
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}
