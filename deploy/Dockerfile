# From the top of the repository: docker build --file deploy/Dockerfile --tag diffjury .

FROM python:3.13-slim-trixie AS build
COPY . /src
RUN python -m venv --without-pip /opt/diffjury \
 && python -m pip --python /opt/diffjury/bin/python install --no-cache-dir \
      --only-binary :all: --constraint /src/constraints.txt /src

FROM python:3.13-slim-trixie
# tini reaps the helpers that a stopped git leaves behind. On x86-64, pip has brought its own ShellCheck.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git tini \
 && if [ "$(uname -m)" != x86_64 ]; then apt-get install --yes --no-install-recommends shellcheck; fi \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home --home-dir /data --shell /usr/sbin/nologin diffjury \
 && install --directory --owner diffjury --group diffjury --mode 700 /data
COPY --from=build /opt/diffjury /opt/diffjury
ENV PATH=/opt/diffjury/bin:$PATH DIFFJURY_DATA_DIR=/data
# A number, because Kubernetes cannot tell from a name that it is not root.
USER 10001
VOLUME /data
EXPOSE 3000
HEALTHCHECK --start-period=60s CMD ["python", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 3000, timeout=5); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["tini", "--", "diffjury"]
CMD ["serve", "--host", "0.0.0.0"]
