# Only the webhook is published. The controller must let through bodies of up to 25 MB.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: diffjury
spec:
  tls:
    - hosts: [diffjury.example.com]
      secretName: diffjury-tls
  rules:
    - host: diffjury.example.com
      http:
        paths:
          - path: /webhook
            pathType: Exact
            backend:
              service:
                name: diffjury
                port: {name: http}
