# One container, on SQLite. Settings come from /setup, or from a file named .env beside this one.
name: diffjury

services:
  diffjury:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file:
      - path: .env
        required: false
    ports:
      - 127.0.0.1:3000:3000 # for a proxy on this machine, which adds TLS
    volumes:
      - data:/data
    tmpfs:
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 35s # DIFFJURY_DRAIN_SECONDS, and time to hand the rest over

volumes:
  data:
