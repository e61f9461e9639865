apiVersion: v1
kind: Service
metadata:
  name: diffjury
spec:
  selector:
    app.kubernetes.io/name: diffjury
    app.kubernetes.io/component: web
  ports:
    - {name: http, port: 80, targetPort: http}
