# The builder needs Go 1.26 and CA certificates. It runs on the build machine's own architecture and cross-compiles,
# so `docker buildx build --platform linux/amd64,linux/arm64 .` needs no emulator.
ARG BUILDER_IMAGE=docker.io/library/golang:1.26

FROM --platform=$BUILDPLATFORM $BUILDER_IMAGE AS builder
ARG TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY go.mod go.sum ./
COPY coreapis/go.mod coreapis/
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -buildvcs=false \
    -ldflags "-s -w -X cherry-autoscaler/internal/settings.Version=$VERSION" -o /cluster-autoscaler ./cmd/autoscaler

FROM scratch
COPY --from=builder /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=builder /cluster-autoscaler /cluster-autoscaler
USER 65532:65532
WORKDIR /
ENTRYPOINT ["/cluster-autoscaler"]
