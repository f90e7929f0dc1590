package grpctest

import (
	"math"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Raw is a server that knows no message types, so that a test can spell out the bytes on the wire.
type Raw struct {
	Endpoint

	mu       sync.Mutex
	requests map[string][]byte
}

// ServeRaw answers each full method name with fixed bytes, and any other with Unimplemented.
func ServeRaw(t testing.TB, replies map[string][]byte, opts ...grpc.ServerOption) *Raw {
	t.Helper()
	r := &Raw{requests: map[string][]byte{}}
	handle := func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		message := new(emptypb.Empty) // every field is unknown to it, and so kept as it came
		if err := stream.RecvMsg(message); err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests[method] = message.ProtoReflect().GetUnknown()
		reply, ok := replies[method]
		if !ok {
			return status.Error(codes.Unimplemented, "unknown method "+method)
		}
		message.ProtoReflect().SetUnknown(reply)
		return stream.SendMsg(message)
	}
	r.Endpoint = Serve(t, func(*grpc.Server) {}, append(opts, grpc.UnknownServiceHandler(handle))...)
	return r
}

// Request returns the bytes of the last call of a method.
func (r *Raw) Request(method string) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests[method]
}

// Bytes encodes a field that holds a string, bytes or the fields of a message.
func Bytes[T string | []byte](field protowire.Number, parts ...T) []byte {
	var all []byte
	for _, part := range parts {
		all = append(all, part...)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), all)
}

// Int encodes a field that holds an integer, an enum or a bool.
func Int(field protowire.Number, v int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(v))
}

// Double encodes a field that holds a double.
func Double(field protowire.Number, v float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, field, protowire.Fixed64Type), math.Float64bits(v))
}
