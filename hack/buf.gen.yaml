# What make proto generates. protoc-gen-go has the version of its run-time library in go.mod.
version: v2
inputs:
  - directory: internal
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: internal
    opt: paths=source_relative
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.5.1]
    out: internal
    opt: paths=source_relative
