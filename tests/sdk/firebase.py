"""Reads a JSON list of FCM requests, and prints each as Firebase's SDK checks and encodes it."""

import json
import sys

from firebase_admin import messaging

for request in json.load(sys.stdin):
    given = request["message"]
    android, apns = given["android"], given["apns"]
    aps = messaging.Aps(content_available=apns["payload"]["aps"]["content-available"] == 1)
    message = messaging.Message(
        token=given.get("token"),
        fid=given.get("fid"),
        data=given["data"],
        android=messaging.AndroidConfig(priority=android["priority"], ttl=int(android["ttl"].removesuffix("s"))),
        apns=messaging.APNSConfig(headers=apns["headers"], payload=messaging.APNSPayload(aps)),
    )
    print(json.dumps({"message": json.loads(str(message))}))
