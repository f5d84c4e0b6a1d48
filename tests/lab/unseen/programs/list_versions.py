import pkg_resources

for name in ("tqdm", "pyyaml"):
    print(name, pkg_resources.get_distribution(name).version)
