"""A Mosquitto broker on loopback, and a client that collects its messages."""

import getpass
import json
import re
import subprocess
from contextlib import ExitStack

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from facestream.gateway.outputs.mqtt import MqttSink
from facestream.settings.outputs import Mqtt
from tests.support.system import find_free_port, is_port_listening, require_program, wait_until

USERNAME = "user"
PASSWORD = "s3cret"


class MqttBroker(ExitStack):
    """Requires a password, and persists sessions across restarts. Exiting the context stops its clients."""

    def __init__(self, directory, listen_address="127.0.0.1"):
        super().__init__()
        self.port = find_free_port()
        self.mqtt_settings = {
            "host": "127.0.0.1",
            "port": self.port,
            "username": USERNAME,
            "password": PASSWORD,
        }
        self._config_path, password_path = directory / "mosquitto.conf", directory / "passwords"
        command = [require_program("mosquitto_passwd"), "-b", "-c", password_path, USERNAME, PASSWORD]
        subprocess.run(command, check=True)
        self._config_path.write_text(
            f"listener {self.port} {listen_address}\n"
            f"password_file {password_path}\n"
            f"user {getpass.getuser()}\n"
            "persistence true\n"
            f"persistence_location {directory}/\n"
        )

    def start(self):
        command = [require_program("mosquitto"), "-c", self._config_path]
        self._process = self.enter_context(subprocess.Popen(command))
        self.callback(self._process.kill)
        wait_until(lambda: is_port_listening(self.port))

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def send_signal(self, signal_number):
        self._process.send_signal(signal_number)

    def add_tls_listener(self):
        """Return the new listener's port, and the path of a CA certificate with openssl's defaults."""
        port, directory = find_free_port(), self._config_path.parent
        for arguments in (
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=broker -keyout key.pem -out certificate.pem -CA ca.pem -CAkey ca.key"
            " -addext subjectAltName=IP:127.0.0.1",
        ):
            command = [require_program("openssl"), *f"req -x509 -newkey rsa:2048 -nodes {arguments}".split()]
            subprocess.run(command, cwd=directory, check=True, capture_output=True)
        with self._config_path.open("a") as config_file:
            config_file.write(f"listener {port} 127.0.0.1\n")
            config_file.write(f"certfile {directory}/certificate.pem\nkeyfile {directory}/key.pem\n")
        return port, directory / "ca.pem"

    def start_sink(self, **overrides):
        sink = MqttSink(Mqtt(**self.mqtt_settings | overrides))
        sink.start()
        self.callback(sink.close)
        return sink

    def collect_messages(self, client_id="collector"):
        collector = MqttCollector(client_id, self.port)
        self.callback(collector.close)
        return collector


class MqttCollector:
    """Subscribes to all topics with a persistent session, and appends what it receives to `messages`."""

    def __init__(self, client_id, port):
        self.messages, subscription_acks = [], []
        client = self._client = Client(CallbackAPIVersion.VERSION2, client_id, clean_session=False)
        client.on_message = lambda _client, _user_data, message: self.messages.append(message)
        client.on_subscribe = lambda *arguments: subscription_acks.append(arguments)
        client.username_pw_set(USERNAME, PASSWORD)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port)
        client.subscribe("#", qos=1)
        client.loop_start()
        wait_until(lambda: subscription_acks)

    def close(self):
        self._client.loop_stop()

    def publish_message(self, topic, payload, **options):
        self._client.publish(topic, payload, **options).wait_for_publish()

    def list_payloads(self, topic_pattern):
        """Return the text of each message whose topic matches the regular expression `topic_pattern`."""
        return [
            message.payload.decode()
            for message in self.messages
            if re.fullmatch(topic_pattern, message.topic)
        ]

    def list_json_payloads(self, topic_pattern):
        return [json.loads(payload) for payload in self.list_payloads(topic_pattern)]
