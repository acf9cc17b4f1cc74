# Build from the repository's root: docker build --file deploy/Dockerfile --tag mimolink:0.3.0 .

# Any glibc image with python3 (3.11 or newer) and its venv module. CUDA needs no other base: the
# gpu extra brings the CUDA and cuDNN libraries, and the host lends its driver.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
# cpu or gpu for the services; train, the only one with torch, for the trainer.
ARG EXTRAS=cpu
# PyPI's torch brings gigabytes of CUDA. PyTorch's index of CPU builds, given here, avoids that.
ARG PIP_EXTRA_INDEX_URL
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY proto proto
COPY mimolink mimolink
COPY ue_service ue_service
COPY bs_service bs_service
COPY trainer trainer
RUN --mount=type=cache,target=/root/.cache/pip python3 -m venv /opt/mimolink \
    && /opt/mimolink/bin/pip install --constraint constraints.txt ".[${EXTRAS}]"
COPY deploy/entrypoint.sh /opt/mimolink/bin/entrypoint
RUN chmod 755 /opt/mimolink/bin/entrypoint
# Compile the codecs now, so that a container starts in seconds. -P: the installed copy.
RUN /opt/mimolink/bin/entrypoint /opt/mimolink/bin/python -P -m mimolink.rpc.server.warming

FROM ${BASE}
ARG EXTRAS=cpu
# The trainer's --compile needs a C++ compiler, and Python's headers, which BASE must bring.
RUN if [ "$EXTRAS" = train ]; then \
    apt-get update && apt-get install --yes --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*; fi
COPY --from=build /opt/mimolink /opt/mimolink
# Any user id will do, with no entry in /etc/passwd; torch asks for a name all the same.
ENV PATH=/opt/mimolink/bin:${PATH} \
    HOME=/tmp \
    USER=mimolink \
    MIMOLINK_HOST=0.0.0.0
WORKDIR /app
USER 10001:10001
EXPOSE 50051 50052 9464 9465
ENTRYPOINT ["entrypoint"]
CMD ["mimolink", "--help"]
