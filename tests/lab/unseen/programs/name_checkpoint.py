def checkpoint_name(step: int, tag: str | None = None) -> str:
    return f"{tag or 'run'}-{step:06}.ckpt"


print(checkpoint_name(1200))
