
def handler(ctx, input):
    heard = [*(input or []), ctx.wait_for("counted", "30d", match={"counts": True})["n"]]
    return {"output": heard} if len(heard) == 3 else ctx.restart(heard)
