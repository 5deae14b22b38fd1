package interpreter

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	lua "github.com/mmcdole/lunar"
	"golang.org/x/net/http/httpguts"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

// These are the results of request:get_method(), with the same values as in AIDP.
const (
	methodGet = iota
	methodPost
	methodOther
)

// newHTTPModule creates aidp.http.
func (in *interpreter) newHTTPModule() *lua.Table {
	return in.newModule(functions{
		"request":  returnConstant(in.newRequestObject().Value()),
		"response": returnConstant(in.newResponseObject().Value()),
	})
}

func (in *interpreter) newRequestObject() *lua.Table {
	newGetter := func(read func(request *protocol.Request, name string) string) lua.NativeFunc {
		return func(frame lua.Frame) lua.Outcome {
			return frame.ReturnString(read(&in.current.Request, getText(frame, 1)))
		}
	}
	object := in.newObject(functions{
		"get_uri":            newGetter(func(r *protocol.Request, _ string) string { return r.URI }),
		"get_location":       newGetter(func(r *protocol.Request, _ string) string { return r.Path }),
		"get_remote_address": newGetter(func(r *protocol.Request, _ string) string { return r.ClientAddress }),
		"get_post_data":      newGetter(func(r *protocol.Request, _ string) string { return r.Body }),
		"get_query":          newGetter(func(r *protocol.Request, name string) string { return findFormValue(r.Query, name) }),
		"get_post":           newGetter(func(r *protocol.Request, name string) string { return findFormValue(r.Body, name) }),
		"get_header":         newGetter(func(r *protocol.Request, name string) string { return findHeader(r.Headers, name) }),
		"get_method": func(frame lua.Frame) lua.Outcome {
			switch in.current.Request.Method {
			case http.MethodGet:
				return frame.ReturnNumber(methodGet)
			case http.MethodPost:
				return frame.ReturnNumber(methodPost)
			}
			return frame.ReturnNumber(methodOther)
		},
	})
	for name, method := range map[string]float64{"METHOD_GET": methodGet, "METHOD_POST": methodPost, "METHOD_OTHER": methodOther} {
		panicOnError(object.RawSetString(name, lua.Number(method)))
	}
	return object
}

// findFormValue returns the first value of key in the URL-encoded form. It compares keys case-insensitively.
func findFormValue(form, key string) string {
	for pair := range strings.SplitSeq(form, "&") {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		if name, err := url.QueryUnescape(rawName); err != nil || !strings.EqualFold(name, key) {
			continue
		}
		if value, err := url.QueryUnescape(rawValue); err == nil {
			return value
		}
	}
	return ""
}

func findHeader(headers []protocol.Header, name string) string {
	for _, header := range headers {
		if strings.EqualFold(header.Name, name) {
			return header.Value
		}
	}
	return ""
}

func newResponse() protocol.Response {
	return protocol.Response{
		Status:  http.StatusOK,
		Headers: []protocol.Header{{Name: "Content-Type", Value: "application/json; charset=utf-8"}},
	}
}

func (in *interpreter) newResponseObject() *lua.Table {
	newMethod := func(method func(lua.Frame, *protocol.Response) lua.Outcome) lua.NativeFunc {
		return func(frame lua.Frame) lua.Outcome { return method(frame, &in.current.result.Response) }
	}
	return in.newObject(functions{
		"send_reply": newMethod(sendReply),
		"set_content": newMethod(func(frame lua.Frame, r *protocol.Response) lua.Outcome {
			r.Body = nil
			return appendContent(frame, r, getText(frame, 1))
		}),
		"append_content": newMethod(func(frame lua.Frame, r *protocol.Response) lua.Outcome {
			return appendContent(frame, r, getText(frame, 1))
		}),
		"set_header": newMethod(func(frame lua.Frame, r *protocol.Response) lua.Outcome { return writeHeader(frame, r, true) }),
		"add_header": newMethod(func(frame lua.Frame, r *protocol.Response) lua.Outcome { return writeHeader(frame, r, false) }),
		"get_code":   newMethod(func(frame lua.Frame, r *protocol.Response) lua.Outcome { return frame.ReturnNumber(float64(r.Status)) }),
		"set_body_size": newMethod(func(frame lua.Frame, r *protocol.Response) lua.Outcome {
			return frame.ReturnNumber(float64(len(r.Body)))
		}),
	})
}

func appendContent(frame lua.Frame, response *protocol.Response, content string) lua.Outcome {
	if len(response.Body)+len(content) > maxTextBytes {
		raiseError(frame, "the response exceeds the limit of %d MiB", maxTextBytes>>20)
	}
	response.Body = append(response.Body, content...)
	return frame.Return()
}

// writeHeader implements set_header if replace is true, and otherwise add_header. It returns 0 to the script, or -1 if
// the header is invalid.
func writeHeader(frame lua.Frame, response *protocol.Response, replace bool) lua.Outcome {
	name, value := getText(frame, 1), getText(frame, 2)
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return frame.ReturnNumber(-1)
	}
	if replace {
		hasName := func(header protocol.Header) bool { return strings.EqualFold(header.Name, name) }
		response.Headers = slices.DeleteFunc(response.Headers, hasName)
	}
	response.Headers = append(response.Headers, protocol.Header{Name: name, Value: value})
	return frame.ReturnNumber(0)
}

func sendReply(frame lua.Frame, response *protocol.Response) lua.Outcome {
	status, body := int(getNumber(frame, 2)), getText(frame, 3)
	if status < 200 || status > 599 {
		raiseError(frame, "send_reply takes a reason, a status from 200 to 599, and a body")
	}
	response.Status = status
	if body != "" {
		response.Body = nil
	}
	return appendContent(frame, response, body)
}
