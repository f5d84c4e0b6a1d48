from retry_requests import retry

session = retry(retries=5, backoff_factor=0.2)
print("ready for", sorted(session.adapters))
