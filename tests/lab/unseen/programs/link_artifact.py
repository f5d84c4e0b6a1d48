import botocore.session

store = botocore.session.get_session().create_client("s3", endpoint_url="http://127.0.0.1:9000")
link = store.generate_presigned_url("get_object", {"Bucket": "models", "Key": "best.onnx"})
print(link.partition("?")[0])
