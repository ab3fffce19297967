"""What a trial runs on: the broker, the servers, the replicas, and the proxies between them."""
