// Texts with secrets in them, for the example policy of docs/policy.md.

export const EXAMPLE = {
  presets: ["api_keys", "emails"],
  keys: ["*password*"],
  patterns: ["\\b\\d{16}\\b"],
};

export const CARD = "4111111111111111";
const KEY = `sk-proj-${"Zq7".repeat(12)}`;
const TOKEN = "Zq7".repeat(8);
const PEM = `-----BEGIN RSA PRIVATE KEY-----
Proc-Type: 4,ENCRYPTED
DEK-Info: AES-128-CBC,0A1B

${TOKEN}
-----END RSA PRIVATE KEY-----`;

/** Matches what is left of any secret below. */
export const LEAK = /hunter|Zq7|lovelace|\bann(?:@|%40)|张三|иван|11111111/i;

/** Each is what is sent, and then what is stored, with █ for the marker. */
export const TEXTS = [
  // JSON that is cut, wrapped, repeated or nested.
  ['{"password": "hunter2", "text": "lo', '{"password": "█", "text": "lo'],
  ['{"password": "hunter', '{"password": "█"'],
  ['{"password": {"old": ["hunter2", "hun', '{"password": "█"'],
  ['400 Bad Request: {"password": "hunter2"}', '400 Bad Request: {"password": "█"}'],
  ['a 5" nail: {"password": "a\\", hunter2", "n": 1}', 'a 5" nail: {"password": "█", "n": 1}'],
  ['{"a":1}\n{"password":"hunter2"}\n', '{"a":1}\n{"password":"█"}\n'],
  ['{"a":"cut\n{"password":"hunter2"}', '{"a":"cut\n{"password":"█"}'],
  [
    '```json\n{"password": ["}", "hunter2"], "n": 1}\n```',
    '```json\n{"password": "█", "n": 1}\n```',
  ],
  [`So {"card": ${CARD}, "password": 7, "n": 1}`, 'So {"card": "█", "password": "█", "n": 1}'],
  ['{"to":"ann@example.com","to":"x"}', '{"to":"█","to":"x"}'],
  ['{"password":"hunter2","password":"x"}', '{"password":"█","password":"█"}'],
  ['{"pass\\u0077ord":"hunter2","n":1.50}', '{"pass\\u0077ord":"█","n":1.50}'],
  ['Got "{\\"password\\": \\"hunter2\\"}" back', 'Got "{\\"password\\": \\"█\\"}" back'],
  [
    `${"[".repeat(150)}{"password":"hunter2"}${"]".repeat(150)}`,
    `${"[".repeat(150)}{"password":"█"}${"]".repeat(150)}`,
  ],
  // Other formats.
  ["{'password': 'it\\'s hunter2', 'ok': True}", "{'password': '█', 'ok': True}"],
  ["Login(user='a', password=b'hunter2', n=1)", "Login(user='a', password=b'█', n=1)"],
  ['env["DB_PASSWORD"] = """a\nhunter2"""', 'env["DB_PASSWORD"] = """█"""'],
  ["db:\n  password: my hunter2\n  port: 1", "db:\n  password: █\n  port: 1"],
  ["- password: |\n    a\n\n    hunter2\n  port: 1", "- password: █\n  port: 1"],
  ["passwords:\n- a\n- hunter2\nport: 1", "passwords:\n█\nport: 1"],
  ["password: 'it'', hunter2'\nport: 1", "password: '█'\nport: 1"],
  ["password for prod: hunter2", "password for prod: █"],
  ["**Password:** hunter2", "**Password:** █"],
  ["export DB_PASSWORD=a;hunter2\nrun", "export DB_PASSWORD=█\nrun"],
  ["GET /in?user[password]=a%26hunter2&next=1", "GET /in?user[password]=█&next=1"],
  ["Host: a\r\nAuthorization: Basic Zq7=\r\nAccept: b", "Host: a\r\nAuthorization: █\r\nAccept: b"],
  ["mysql --password hunter2", "mysql --password █"],
  ['["mysql", "--password", "hunter2", "db"]', '["mysql", "--password", "█", "db"]'],
  ['[["x-api-key", "hunter2"], ["a", "b"]]', '[["x-api-key", "█"], ["a", "b"]]'],
  ["[('x-api-key', 'hunter2'), ('a', 'b')]", "[('x-api-key', '█'), ('a', 'b')]"],
  ['{"name": "password", "value": "hunter2"}', '{"name": "password", "value": "█"}'],
  [
    "- name: DB_PASSWORD\n  value: hunter2\n- name: A",
    "- name: DB_PASSWORD\n  value: █\n- name: A",
  ],
  ['1,"{""password"": ""hunter2""}",2', '1,"{""password"": ""█""}",2'],
  [
    '<a><w:Password t="x"><b>hunter2</b></w:Password></a>',
    '<a><w:Password t="x">█</w:Password></a>',
  ],
  ["<a>\n <password>\n  hunter", "<a>\n <password>█"],
  ['<a password="hunter2" b="c"/>', '<a password="█" b="c"/>'],
  ['<input name="password" value="hunter2"> Go', '<input name="password" value="█"> Go'],
  ['<arg name="password">hunter2</arg>', '<arg name="password">█</arg>'],
  [
    'form-data; name="password"\r\n\r\nhunter2\r\n--b',
    'form-data; name="password"\r\n\r\n█\r\n--b',
  ],
  ["q=%7B%22password%22%3A+%22hunter2%22%7D", "q=%7B%22password%22%3A+%22█%22%7D"],
  ["{&quot;password&quot;:&quot;hunter2&quot;}", "{&quot;password&quot;:&quot;█&quot;}"],
  // A terminal's colour codes, as jq, grep and Node.js write them.
  [
    '{\x1b[34;1m"password"\x1b[0m\x1b[1;39m: \x1b[0;32m"hunter2"\x1b[0m, "n": 1}',
    '{\x1b[34;1m"password"\x1b[0m\x1b[1;39m: \x1b[0;32m"█"\x1b[0m, "n": 1}',
  ],
  [
    "DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=hunter2\nA=1",
    "DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=█\nA=1",
  ],
  [`\x1b[32m${KEY}\x1b[0m \x1b[33m${CARD}\x1b[39m`, "\x1b[32m█\x1b[0m \x1b[33m█\x1b[39m"],
  [`b'\\x1b[33m41111111\\033[1m11111111\\x1b[0m'`, "b'\\x1b[33m█\\x1b[0m'"],
  // A name and its value, in either order. The pairs beside them stay.
  ...[
    '[{"value":"a","name":"A"},{"value":"█","x":{"value":1},"name":"password"},{"value":"b"}]',
    '{"Value":"█","Name":"/prod/db/password","more":[{"cut',
    '{"ParameterKey":"DBPassword","ParameterValue":"█","OtherValue":1}',
    "- value: a\n  name: A\n- value: █\n  name: DB_PASSWORD\n- value: b\n  name: B",
    "[Env(name='A', value='a'), Env(value='█', name='PASSWORD'), Env(value='b')]",
    "name: password\ntags:\n- a\nvalue: █",
    "ParameterKey=DBPassword,ParameterValue=█",
    '<input value="a"><input value="█" name="password"><input type="password" value="█">',
    "<p><name>password</name><value>█</value></p><p><value>b</value></p>",
    "<p><value>a</value></p><p><value>█</value><name>password</name></p>",
    "<key>user</key><string>a</string><key>password</key><string>█</string>",
    // Other ways to put a value beside its key.
    "“password”: █",
    "user\ta\npassword\t█\nport\t1",
    "ENV DB_PASSWORD █\nRUN a",
    "ALTER USER a WITH PASSWORD '█';",
    '{"password" /* c */ : "█"}',
    "postgres://ann:█@db/x redis://:█@cache:6379",
  ].map((stored) => [stored.replaceAll("█", "hunter2"), stored]),
  ["| password | hunter2 |\n| port | 1 |", "| password | █\n| port | 1 |"],
  ['a.changePassword("a", "hunter2");', "a.changePassword█;"],
  // Values that go on after their first line or string.
  ["password = <<EOF\nEOFa\nhunter2\nEOF\nport = 1", "password = █\nport = 1"],
  ["password = <<-'EOF'\nhunter2", "password = █"],
  ['{"password": "a" + b + " hunter2", "n": 1}', '{"password": "█", "n": 1}'],
  [`password = "a"+'b' \\\n'hunter2'\nb()`, `password = "█'\nb()`],
  // Keys of the presets.
  [`key_${KEY} and ya29.${TOKEN} here`, "key_█ and █ here"],
  // Patterns under other spellings.
  [`use bearer ${TOKEN} here`, "use █ here"],
  [`h=Bearer%20${KEY}&a=1`, "h=█&a=1"],
  [`h=Bearer+${TOKEN}&a=1`, "h=█&a=1"],
  ["to=ann%40example.com&a=1", "to=█&a=1"],
  ["to=lovelace%2540example.com&a=1", "to=█&a=1"],
  ["<b>lovelace&#64;example&period;com</b>", "<b>█</b>"],
  ["To 'lovelace\\u0040example.com'", "To '█'"],
  ["To 张三@example.com or иван@пример.рф now", "To █ or █ now"],
  ["to=%E5%BC%A0%E4%B8%89%40example.com", "to=█"],
  [`Key:\n${PEM}\nDone`, "Key:\n█\nDone"],
  [JSON.stringify(PEM.split("\n")), JSON.stringify(PEM.split("\n").map(() => "█"))],
  [`card%20${CARD}`, "card%20█"],
  [`[${CARD}, ${CARD}.0, 4.111111111111111e15, 1]`, '["█", "█", "█", 1]'],
  ["It is 4.111111111111111E+15.", "It is █."],
  // Secrets that a limit has cut short.
  ["My key is sk-proj-Zq7Zq", "My key is █"],
  ["Write to lovelace@example.", "Write to █"],
  ['{"to": "lovelace@exa', '{"to": "█'],
  ['{"card": "411111111111', '{"card": "█'],
  ['{"card": 411111111111', '{"card": "█"'],
  ["{'card': '411111111111", "{'card': '█"],
  ["Card 411111111111...", "Card █..."],
  [`${"a".repeat(115)} 411111111111`, `${"a".repeat(115)} █`],
  [PEM.slice(0, -40), "█"],
].map(([sent, stored]) => [sent, stored.replaceAll("█", "[REDACTED]")]);

/** These hold no secret, though each comes close. */
export const HARMLESS = [
  '{ "a" :1.50,\n"a":"\\u00e9\\/", "big": 123456789012345678901234567890, "cut": "lo',
  '{"required": ["password", "user"], "score": 0.1234567890123456}',
  '{"timestamp": 1769904000000001, "span_id": "1234567890123456"}',
  "0.1234567890123456",
  "I forgot my password, so put <password> or <your_api_key> here.",
  "Reset the password at https://example.com/a%20b?c=d&amp;e",
  "'import x\\n@app.route(1)'",
  "npm i react@latest",
  "from x import hf_hub_download",
  "The password is required, so reset your password today.",
  'print("Your password " + a, "b"); check_password(a, "b")',
  "- name: A\n  value: a\n- name: DB_PASSWORD\n  valueFrom: b",
  "| password | role |\n|---|---|\n| password | string | What the user typed |",
  '{"tool_name": "reset_password", "return_value": "ok"}',
  "\x1b[31mpassword\x1b[0m is required",
  "orders_pk_customer_id_and_date, order_pk_550e8400-e29b-41d4-a716-446655440abc",
  "http://localhost:8080?q=@a and ssh://git@host:22/a",
  "Order 411111111111",
  "AsiaPacificSoutheast1 is C:\\new\\table, 100%",
];
