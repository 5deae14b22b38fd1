apiVersion: apps/v1
kind: Deployment
metadata: {name: wikiflow-worker}
spec:
  replicas: 3
  selector: {matchLabels: {app: wikiflow-worker}}
  template:
    metadata: {labels: {app: wikiflow-worker}}
    spec:
      containers:
        - {name: wikiflow, args: [worker, --listen, ":8080", --log-json]}
