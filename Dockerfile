FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /tableroute ./cmd/tableroute \
    && mkdir -p /empty/state /empty/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty/ /
COPY --from=build /tableroute /tableroute
USER 65532:65532
# The ledger lives here. Keep the volume when the container is replaced.
VOLUME /state
ENV TABLEROUTE_STATE_DIR=/state TABLEROUTE_LISTEN=0.0.0.0:3307
EXPOSE 3307
ENTRYPOINT ["/tableroute"]
CMD ["serve"]
