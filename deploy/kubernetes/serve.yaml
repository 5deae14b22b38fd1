apiVersion: apps/v1
kind: Deployment
metadata: {name: wikiflow-serve}
spec:
  replicas: 2
  selector: {matchLabels: {app: wikiflow-serve}}
  template:
    metadata: {labels: {app: wikiflow-serve}}
    spec:
      containers:
        - {name: wikiflow, args: [serve, --listen, ":8080", --log-json]}
---
apiVersion: v1
kind: Service
metadata: {name: wikiflow}
spec:
  selector: {app: wikiflow-serve}
  ports: [{name: http, port: 80, targetPort: http}]
