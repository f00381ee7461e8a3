# `make image` builds the static binary, and passes a directory that holds only that.
FROM scratch
COPY podplacer /podplacer
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/podplacer"]
