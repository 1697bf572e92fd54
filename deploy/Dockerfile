# From the repository's root: docker build -f deploy/Dockerfile -t doorward:0.1.0 .
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends musl-tools
WORKDIR /source
COPY . .
RUN scripts/release binaries && mkdir /programs && tar -xzf target/dist/doorward-linux-*.tar.gz -C /programs

FROM scratch
COPY --from=build /programs/doorward-server /doorward-server
COPY --from=build /programs/doorward /usr/bin/doorward
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/doorward-server"]
