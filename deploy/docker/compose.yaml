# Propylon on the network of your tunnel or proxy, which reaches it at http://propylon:8765. No port is published.
# install.sh sets the variables. To use this file by itself, see docs/deploy.md.
name: propylon

services:
  propylon:
    image: ${PROPYLON_IMAGE:?name the image}
    restart: unless-stopped
    # A write that has been sent is seen through, which can take limits.tool_seconds.
    stop_grace_period: 330s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes:
      - ${PROPYLON_SETTINGS:-settings}:/etc/propylon
      - ${PROPYLON_DATA:-data}:/var/lib/propylon
      - ${PROPYLON_CACHE:-cache}:/var/cache/propylon
    networks: [tunnel]
    logging:
      driver: local

volumes:
  settings:
  data:
  cache:

networks:
  tunnel:
    name: ${PROPYLON_NETWORK:?name an existing Docker network}
    external: true
