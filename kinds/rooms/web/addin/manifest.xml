<?xml version="1.0" encoding="UTF-8"?>
<OfficeApp
    xmlns="http://schemas.microsoft.com/office/appforoffice/1.1"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xmlns:bt="http://schemas.microsoft.com/office/officeappbasictypes/1.0"
    xsi:type="MailApp">
  <Id>{id}</Id>
  <Version>{version}</Version>
  <ProviderName>Paceline</ProviderName>
  <DefaultLocale>en-US</DefaultLocale>
  <DisplayName DefaultValue="Paceline Visitors">
    <Override Locale="ja-JP" Value="Paceline 来訪者"/>
  </DisplayName>
  <Description DefaultValue="Tell reception who is coming to your meeting.">
    <Override Locale="ja-JP" Value="会議の来訪者を受付に知らせます。"/>
  </Description>
  <IconUrl DefaultValue="{origin}/web/addin/icon-64.png"/>
  <HighResolutionIconUrl DefaultValue="{origin}/web/addin/icon-128.png"/>
  <SupportUrl DefaultValue="{origin}/addin/?tenant={tenant}"/>
  <Hosts>
    <Host Name="Mailbox"/>
  </Hosts>
  <Requirements>
    <Sets>
      <Set Name="Mailbox" MinVersion="1.3"/>
    </Sets>
  </Requirements>
  <FormSettings>
    <Form xsi:type="ItemEdit">
      <DesktopSettings>
        <SourceLocation DefaultValue="{origin}/addin/?tenant={tenant}"/>
      </DesktopSettings>
    </Form>
  </FormSettings>
  <Permissions>ReadWriteItem</Permissions>
  <Rule xsi:type="ItemIs" ItemType="Appointment" FormType="Edit"/>
  <VersionOverrides xmlns="http://schemas.microsoft.com/office/mailappversionoverrides" xsi:type="VersionOverridesV1_0">
    <VersionOverrides xmlns="http://schemas.microsoft.com/office/mailappversionoverrides/1.1" xsi:type="VersionOverridesV1_1">
      <Requirements>
        <!-- Reading an item's ID without saving it, and acting as a delegate. -->
        <bt:Sets DefaultMinVersion="1.8">
          <bt:Set Name="Mailbox"/>
        </bt:Sets>
      </Requirements>
      <Hosts>
        <Host xsi:type="MailHost">
          <DesktopFormFactor>
            <SupportsSharedFolders>true</SupportsSharedFolders>
            <ExtensionPoint xsi:type="AppointmentOrganizerCommandSurface">
              <OfficeTab id="TabDefault">
                <Group id="paceline.group">
                  <Label resid="group"/>
                  <Control xsi:type="Button" id="paceline.visitors">
                    <Label resid="button"/>
                    <Supertip>
                      <Title resid="button"/>
                      <Description resid="tip"/>
                    </Supertip>
                    <Icon>
                      <bt:Image size="16" resid="icon16"/>
                      <bt:Image size="32" resid="icon32"/>
                      <bt:Image size="80" resid="icon80"/>
                    </Icon>
                    <Action xsi:type="ShowTaskpane">
                      <SourceLocation resid="pane"/>
                    </Action>
                  </Control>
                </Group>
              </OfficeTab>
            </ExtensionPoint>
          </DesktopFormFactor>
        </Host>
      </Hosts>
      <Resources>
        <bt:Images>
          <bt:Image id="icon16" DefaultValue="{origin}/web/addin/icon-16.png"/>
          <bt:Image id="icon32" DefaultValue="{origin}/web/addin/icon-32.png"/>
          <bt:Image id="icon80" DefaultValue="{origin}/web/addin/icon-80.png"/>
        </bt:Images>
        <bt:Urls>
          <bt:Url id="pane" DefaultValue="{origin}/addin/?tenant={tenant}"/>
        </bt:Urls>
        <bt:ShortStrings>
          <bt:String id="group" DefaultValue="Paceline"/>
          <bt:String id="button" DefaultValue="Visitors">
            <bt:Override Locale="ja-JP" Value="来訪者"/>
          </bt:String>
        </bt:ShortStrings>
        <bt:LongStrings>
          <bt:String id="tip" DefaultValue="Tell reception who is coming to this meeting.">
            <bt:Override Locale="ja-JP" Value="この会議の来訪者を受付に知らせます。"/>
          </bt:String>
        </bt:LongStrings>
      </Resources>
      <WebApplicationInfo>
        <Id>{app_id}</Id>
        <Resource>{audience}</Resource>
        <Scopes>
          <Scope>openid</Scope>
          <Scope>profile</Scope>
        </Scopes>
      </WebApplicationInfo>
    </VersionOverrides>
  </VersionOverrides>
</OfficeApp>
