package main

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A server is all four backends at once, by HTTP, HTTPS and the Unix socket "agent.socket", and a
// proxy for itself. It adds what it takes to BACKEND.NAME.TYPE.collapsed, and prints a line for each
// request. It obeys each line of its input, and then prints "did LINE":
//
//	faults A,B...        meets the next requests, in turn, with a status, "timeout" or "reset"
//	redirect URL         answers with a redirect to there, with the same path
//	demand NAME VALUE    answers 401 without that header
//	certificate good|bad
//	down, up             closes its TCP ports, and opens them again
type server struct {
	sync.Mutex
	faults       []string
	redirect     string
	demanded     map[string]string
	certificates map[string]*tls.Certificate
	certificate  string
	addresses    [2]string // Plain, and TLS.
	listening    *http.Server
}

func makeCertificate(file string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"localhost"}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = file
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	err = os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func (s *server) up() error {
	s.listening = &http.Server{Handler: s, ErrorLog: log.New(os.Stdout, "", 0)}
	for i := range s.addresses {
		listener, err := net.Listen("tcp", s.addresses[i])
		if err != nil {
			return err
		}
		s.addresses[i] = listener.Addr().String()
		if i == 1 {
			listener = tls.NewListener(listener, &tls.Config{GetCertificate: s.chooseCertificate})
		}
		go s.listening.Serve(listener)
	}
	return nil
}

func (s *server) chooseCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	s.Lock()
	defer s.Unlock()
	return s.certificates[s.certificate], nil
}

func (s *server) obey(line string) error {
	if line == "down" {
		return s.listening.Close()
	}
	s.Lock()
	defer s.Unlock()
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "up":
		return s.up()
	case "faults":
		s.faults = strings.Split(rest, ",")
	case "redirect":
		s.redirect = rest
	case "demand":
		name, value, _ := strings.Cut(rest, " ")
		s.demanded[name] = value
	case "certificate":
		s.certificate = rest
	default:
		return fmt.Errorf("unknown command %q", line)
	}
	return nil
}

// Leads only to this server's own TLS port.
func (s *server) tunnel(writer http.ResponseWriter, request *http.Request) {
	fmt.Println("tunnel to", request.Host, request.Header.Get("Proxy-Authorization"))
	far, err := net.Dial("tcp", s.addresses[1])
	near, _, hijackErr := http.NewResponseController(writer).Hijack()
	if errors.Join(err, hijackErr) != nil {
		return
	}
	defer near.Close()
	defer far.Close()
	fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
	go io.Copy(near, far)
	io.Copy(far, near)
}

func misbehave(fault string, writer http.ResponseWriter, request *http.Request) {
	fmt.Println("fault", fault)
	io.Copy(io.Discard, request.Body)
	switch status, _ := strconv.Atoi(fault); {
	case fault == "timeout":
		<-request.Context().Done()
	case fault == "reset":
		if connection, _, err := http.NewResponseController(writer).Hijack(); err == nil {
			if plain, isPlain := connection.(*net.TCPConn); isPlain {
				plain.SetLinger(0)
			}
			connection.Close()
		}
	default:
		if status == http.StatusTooManyRequests {
			writer.Header().Set("Retry-After", "1")
		}
		http.Error(writer, "as the test asked", status)
	}
}

func (s *server) nextFault() (fault string) {
	s.Lock()
	defer s.Unlock()
	if len(s.faults) > 0 {
		fault, s.faults = s.faults[0], s.faults[1:]
	}
	return fault
}

func (s *server) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodConnect {
		s.tunnel(writer, request)
	} else if fault := s.nextFault(); fault != "" {
		misbehave(fault, writer, request)
	} else if status, err := s.take(writer, request); err != nil {
		fmt.Println("rejected:", status, err)
		http.Error(writer, err.Error(), status)
	}
}

func (s *server) take(writer http.ResponseWriter, request *http.Request) (int, error) {
	s.Lock()
	defer s.Unlock()
	if s.redirect != "" {
		writer.Header().Set("Location", s.redirect+request.URL.Path)
		return http.StatusTemporaryRedirect, errors.New("moved")
	}
	for name, value := range s.demanded {
		if given := request.Header.Get(name); given != value {
			return http.StatusUnauthorized, fmt.Errorf("%s is wrong: %s", name, given)
		}
	}
	backend, isKnown := backends[request.URL.Path]
	if !isKnown || request.Method != http.MethodPost {
		return http.StatusNotFound, errors.New("no such route")
	}
	if !strings.HasPrefix(request.Header.Get("Content-Type"), backend.contentType) {
		return http.StatusUnsupportedMediaType, errors.New("wrong content type")
	}
	taken := upload{map[string][]string{}, map[string]string{}}
	if err := backend.read(request, &taken); err != nil {
		return http.StatusBadRequest, err
	}
	for key, lines := range taken.stacks {
		file, err := os.OpenFile(backend.name+"."+key+".collapsed", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err == nil {
			_, err = file.WriteString(strings.Join(lines, ""))
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			return http.StatusInternalServerError, err
		}
	}
	fmt.Println("took", backend.name, request.RequestURI, taken.describeLabels())
	return http.StatusOK, nil
}

func serve() (err error) {
	s := &server{
		demanded: map[string]string{}, certificates: map[string]*tls.Certificate{}, certificate: "good",
		addresses: [2]string{"127.0.0.1:0", "127.0.0.1:0"},
	}
	for _, name := range []string{"good", "bad"} {
		if s.certificates[name], err = makeCertificate(name + ".pem"); err != nil {
			return err
		}
	}
	socket, err := net.Listen("unix", "agent.socket")
	if err = errors.Join(err, s.up()); err != nil {
		return err
	}
	go http.Serve(socket, s)
	_, plain, _ := net.SplitHostPort(s.addresses[0])
	_, secure, _ := net.SplitHostPort(s.addresses[1])
	fmt.Printf(" http=%s https=%s ready\n", plain, secure)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if err := s.obey(lines.Text()); err != nil {
			return err
		}
		fmt.Println("did", lines.Text())
	}
	return nil
}
