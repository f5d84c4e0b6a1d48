import git

repository = git.Repo.init("experiment")
print("uncommitted changes:", repository.is_dirty())
