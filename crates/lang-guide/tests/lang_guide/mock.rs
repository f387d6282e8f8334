//! A scripted HTTP server on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Request {
    /// How many came before it.
    pub index: usize,
    pub is_head: bool,
    pub path: String,
    pub authorization: Option<String>,
    /// The first byte that is asked for.
    pub from: usize,
    pub body: Value,
}

impl Request {
    pub fn question(&self) -> &str {
        self.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }
}

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: String,
    body: Vec<u8>,
    has_length: bool,
}

impl Response {
    pub fn status(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into(), has_length: true }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::status(status, body.to_string())
    }

    pub fn answer(text: &str) -> Self {
        let usage = json!({"prompt_tokens": 11, "completion_tokens": 3});
        Self::json(200, json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}], "usage": usage}))
    }

    pub fn hang_up() -> Self {
        Self::status(0, "")
    }

    pub fn without_length(self) -> Self {
        Self { has_length: false, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn start(respond: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let shared = Arc::new((respond, mock.requests.clone()));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(stream, &shared.0, &shared.1));
            }
        });
        mock
    }

    /// Gives these responses in turn, and the last one ever after.
    pub fn script(responses: Vec<Response>) -> Self {
        Self::start(move |request| responses[request.index.min(responses.len() - 1)].clone())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(mut stream: TcpStream, respond: &dyn Fn(&Request) -> Response, requests: &Mutex<Vec<Request>>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut fields = head.iter().filter_map(|line| line.split_once(": "));
        fields.find(|field| field.0.eq_ignore_ascii_case(name)).map(|field| field.1.to_owned())
    };
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();

    let mut requests = requests.lock().unwrap();
    let request = Request {
        index: requests.len(),
        is_head: head[0].starts_with("HEAD"),
        path: head[0].split(' ').nth(1).unwrap().to_owned(),
        authorization: header("authorization"),
        from: header("range").map_or(0, |range| range.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    requests.push(request.clone());
    drop(requests);

    let Response { status, headers, body, has_length } = respond(&request);
    if status != 0 {
        let length = if has_length { format!("content-length: {}\r\n", body.len()) } else { String::new() };
        let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{length}{headers}\r\n");
        let body = if request.is_head { Vec::new() } else { body };
        // The client may have given up.
        stream.write_all(&[head.as_bytes(), &body].concat()).ok();
    }
}
