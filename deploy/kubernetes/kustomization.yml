apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [web.yml, worker.yml, service.yml, ingress.yml]
images:
  - name: diffjury
    newName: registry.example.com/diffjury # where you pushed the image
    newTag: 0.1.0
