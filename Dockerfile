FROM node:24-bookworm AS build
WORKDIR /src
COPY . .
RUN deploy/release/bundle.sh /opt/propylon

# Hermes is installed here, so that a container needs neither a package index nor a writable root.
FROM python:3.11-bookworm AS hermes
RUN apt-get update && apt-get install --yes --no-install-recommends libolm-dev cmake
RUN python -m venv /opt/hermes \
  && /opt/hermes/bin/pip install --no-cache-dir "hermes-agent[mcp,matrix]==0.19.0" "aiohttp>=3.14,<4" pandas matplotlib

FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap libolm3 tini \
  && rm -rf /var/lib/apt/lists/* \
  && groupadd --gid 65532 propylon \
  && useradd --uid 65532 --gid 65532 --no-create-home --home-dir /var/cache/propylon --shell /usr/sbin/nologin propylon \
  && install -d -m 0700 -o propylon -g propylon /etc/propylon /var/lib/propylon /var/cache/propylon \
  && ln -s /opt/hermes/bin/hermes /usr/local/bin/hermes \
  && ln -s /opt/propylon/dist/cli/main.js /usr/local/bin/propylon
COPY --from=hermes /opt/hermes /opt/hermes
ENV PROPYLON_HERMES=/opt/hermes/bin/hermes
COPY --from=build /opt/propylon /opt/propylon

ENV PATH=/opt/propylon/node/bin:$PATH HOME=/var/cache/propylon PROPYLON_CONFIG=/etc/propylon/propylon.yaml
USER 65532:65532
WORKDIR /var/cache/propylon
EXPOSE 8765
HEALTHCHECK --start-period=30s --timeout=10s CMD ["node", "/opt/propylon/deploy/host/ready.mjs"]
# tini collects what stdio servers leave behind, and hands signals on.
ENTRYPOINT ["tini", "--", "propylon"]
CMD ["serve"]
