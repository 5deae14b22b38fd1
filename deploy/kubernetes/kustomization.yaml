# Requires an existing Temporal server and PostgreSQL database. To deploy, create the secret and apply this directory:
#   kubectl create secret generic wikiflow --from-literal WIKIFLOW_STORE=postgres://… \
#     --from-literal WIKIFLOW_TOKEN=… --from-literal GITHUB_TOKEN=… --from-literal TEMPORAL_ADDRESS=…
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [serve.yaml, worker.yaml]
configMapGenerator:
  - {name: wikiflow, files: [config.yaml]}
images:
  - {name: wikiflow, newName: registry.example.org/wikiflow, newTag: latest} # set this to your image
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
