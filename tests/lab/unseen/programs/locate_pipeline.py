from huggingface_hub import cached_download, hf_hub_url


def fetch(name):
    return cached_download(hf_hub_url("example-lab/pipelines", name))


print("pipelines are fetched by", fetch.__name__)
