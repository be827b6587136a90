"""A project's own routes, middleware and lifespan."""

from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from langgraph_sdk import get_client


@asynccontextmanager
async def lifespan(app):
    yield {"motto": "Spend wisely"}


app = FastAPI(lifespan=lifespan)


@app.middleware("http")
async def stamp(request, call_next):
    response = await call_next(request)
    response.headers["X-Club"] = "yes"
    return response


@app.post("/welcome")
async def welcome(request: Request, body: dict):
    thread = await get_client().threads.create(metadata=body)
    return {"motto": request.state.motto, "user": request.user.identity, "metadata": thread["metadata"]}
