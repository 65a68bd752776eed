# Put a static `stockade` beside this file, and name the image that has your agent and its tools:
#   docker build --build-arg BASE=my-agent -t agent .
#   docker run --rm --entrypoint stockade agent selftest
#   docker run --rm -v "$PWD:/workspace" agent -- claude
ARG BASE=debian:stable-slim
FROM ${BASE}

USER root
# The owner of the workspace that you mount.
ARG UID=1000
RUN mkdir -p /workspace /home/agent && chown "$UID:$UID" /workspace /home/agent
COPY stockade /usr/local/bin/stockade

USER ${UID}:${UID}
ENV HOME=/home/agent
WORKDIR /workspace
ENTRYPOINT ["stockade", "run"]
